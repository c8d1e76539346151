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
    const { pathname, search } = location;
    history.pushState({}, "", href);
    window.dispatchEvent(new PopStateEvent("popstate"));
    if (location.pathname !== pathname) document.querySelector("[data-testid=stMain]")?.scrollTo(0, 0);
    isSectionDue = Boolean(location.hash);
    if (location.pathname === pathname && location.search === search) showSection();
  }, true);

  // A section that a link names exists only once the page has been drawn.
  let isSectionDue = Boolean(location.hash);
  const showSection = () => {
    if (isSectionDue) document.getElementById(location.hash.slice(1))?.scrollIntoView();
    isSectionDue = false;
  };
  new MutationObserver(([{ target }]) => {
    if (target.dataset.testScriptState === "notRunning") setTimeout(showSection, 200);
  }).observe(document.body, { subtree: true, attributeFilter: ["data-test-script-state"] });

  document.addEventListener("mouseover", (event) => {
    if (linkOfMark(event.target)) event.target.style.cursor = "pointer";
  }, true);
})();
