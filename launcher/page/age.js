// Embedded by `gres status --html`. A page that nobody renews any more must not look fresh.

function showAges() {
    for (const line of document.querySelectorAll("p[data-at]")) {
        const seconds = Math.max(Date.now() / 1000 - Number(line.getAttribute("data-at")), 0);
        const [size, unit] = seconds < 7200 ? [60, "min"] : seconds < 172800 ? [3600, "h"] : [86400, "days"];
        const age = line.querySelector(".age");
        if (age)
            age.textContent = seconds < 60 ? "under a minute ago" : `${Math.floor(seconds / size)} ${unit} ago`;
        line.querySelector(".label")?.toggleAttribute("hidden", seconds <= Number(line.getAttribute("data-old-after")));
    }
}

showAges();
setInterval(showAges, 10_000);
setTimeout(() => location.reload(), 60_000);
