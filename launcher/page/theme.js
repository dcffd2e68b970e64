// Follows the shell of Cockpit, which leaves it to each page to take its theme.

function apply() {
    const style = localStorage.getItem("shell:style");
    document.documentElement.style.colorScheme = style === "dark" || style === "light" ? style : "light dark";
}

export function followTheme() {
    apply();
    addEventListener("storage", apply);
    // Since PatternFly 6, Cockpit has round corners and other greys.
    document.documentElement.classList.toggle("rounded", parent.document.querySelector("[class*=pf-v6]") !== null);
}
