// Follows links inside the running session. Loading the page again would be slow, and would lose
// the visitor's uploads. Streamlit redraws on popstate, as it does for the browser's Back button.
(() => {
  if (window.dilogLinks) return;
  window.dilogLinks = true;

  const ownPage = (href) => (typeof href === "string" && href.startsWith("./") ? href : null);
  // Vega keeps a mark's row on its SVG element.
  const linkOfMark = (element) => ownPage(element.__data__?.datum?.link);

  document.addEventListener("click", (event) => {
    const anchor = ownPage(event.target.closest?.(".dilog a")?.getAttribute("href"));
    const href = anchor ?? linkOfMark(event.target);
    if (!href) return;
    if (event.ctrlKey || event.metaKey || event.shiftKey) {
      if (!anchor) window.open(href);
      return;
    }
    event.preventDefault();
    const from = location.pathname;
    history.pushState({}, "", href);
    window.dispatchEvent(new PopStateEvent("popstate"));
    if (location.pathname !== from) document.querySelector("[data-testid=stMain]")?.scrollTo(0, 0);
    if (location.hash) document.getElementById(location.hash.slice(1))?.scrollIntoView({ behavior: "smooth" });
  }, true);

  document.addEventListener("mouseover", (event) => {
    if (linkOfMark(event.target)) event.target.style.cursor = "pointer";
  }, true);
})();
