const recommended = require("@eslint/js").configs.recommended;

const globals = Object.fromEntries([
    "AbortController", "Blob", "Event", "EventTarget", "FormData", "HTMLElement", "TextDecoder", "URL", "addEventListener",
    "clearTimeout", "cockpit", "console", "document", "localStorage", "location", "parent", "performance", "process",
    "setInterval", "setTimeout", "window",
].map(name => [name, "readonly"]));

module.exports = [recommended, {
    languageOptions: { globals },
    rules: {
        "eqeqeq": "error",
        "max-len": ["error", 160],
        "no-eval": "error",
        "prefer-const": "error",
        // Users' text must stay text, and must reach no shell.
        "no-restricted-properties": ["error",
            ...["innerHTML", "outerHTML", "insertAdjacentHTML", "write"].map(property => ({ property })),
            { object: "cockpit", property: "script" }],
    },
}];
