// Builds elements, and brings the shown ones up to date. A string only ever becomes a text node.

/** @typedef {Node | string | null | undefined | false} Leaf */
/** @typedef {Leaf | (Leaf | Leaf[])[]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => void)>} Attributes */

const HANDLERS = /** @type {const} */ (["onclick", "onchange", "onsubmit", "onscroll"]);

/**
 * Cockpit's content security policy refuses a style as an attribute.
 * @param {HTMLElement} element
 * @param {string} name
 * @param {string} value
 */
function setAttribute(element, name, value) {
    if (name === "style")
        element.style.cssText = value;
    else
        element.setAttribute(name, value);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
    const element = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) {
        if (typeof value === "function")
            Object.assign(element, { [name]: value });
        else if (value || value === 0)
            setAttribute(element, name, value === true ? "" : String(value));
    }
    for (const child of children.flat(2))
        if (child)
            element.append(child);
    return element;
}

/**
 * With a key, a button that has the focus never turns into that of another lease.
 * @param {Node} node
 */
function identity(node) {
    return node instanceof HTMLElement ? `${node.tagName} ${node.dataset.key ?? node.className}` : "";
}

/**
 * @param {Node} shown
 * @param {Node} wanted
 */
function update(shown, wanted) {
    if (!(shown instanceof HTMLElement && wanted instanceof HTMLElement)) {
        if (shown.nodeValue !== wanted.nodeValue)
            shown.nodeValue = wanted.nodeValue;
        return;
    }
    for (const name of shown.getAttributeNames())
        if (!wanted.hasAttribute(name))
            shown.removeAttribute(name);
    for (const { name, value } of wanted.attributes)
        if (shown.getAttribute(name) !== value)
            setAttribute(shown, name, value);
    for (const name of HANDLERS)
        Object.assign(shown, { [name]: wanted[name] });
    updateChildren(shown, wanted);
}

/**
 * Keeps the nodes that stay, and with them the focus, the selection, scrolling and what was typed.
 * @param {Node} shown
 * @param {Node} wanted
 */
export function updateChildren(shown, wanted) {
    const spare = Map.groupBy([...shown.childNodes], identity);
    const children = [...wanted.childNodes].map(child => {
        const kept = spare.get(identity(child))?.shift();
        if (kept)
            update(kept, child);
        return kept ?? child;
    });
    for (const gone of [...spare.values()].flat())
        gone.remove();

    // Moving a node takes its focus, so the others move around the one that has it.
    let next = null;
    for (const child of children.reverse()) {
        const isInPlace = child.parentNode === shown && child.nextSibling === next;
        if (!isInPlace && child.contains(document.activeElement))
            while (child.nextSibling && child.nextSibling !== next)
                child.before(child.nextSibling);
        else if (!isInPlace)
            shown.insertBefore(child, next);
        next = child;
    }
}
