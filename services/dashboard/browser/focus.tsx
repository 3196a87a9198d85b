/**
 * Keeps the keyboard's place when the focused control is moved or removed, as a Stop button is once its load has
 * ended. The focus goes to the nearest enclosing part that is still there and has a `tabindex`.
 */
export function keepFocus(): void {
  let trail: HTMLElement[] = [];
  document.addEventListener("pointerdown", () => (trail = []));
  document.addEventListener("focusin", (event) => {
    const path = event.composedPath().filter((each) => each instanceof HTMLElement);
    trail = path.filter((element, index) => index === 0 || element.hasAttribute("tabindex"));
  });
  // A click on a control that has the focus already causes no `focusin`.
  document.addEventListener(
    "click",
    () => document.activeElement?.dispatchEvent(new FocusEvent("focusin", { bubbles: true })),
    true,
  );
  new MutationObserver(() => {
    if (document.activeElement === document.body)
      trail.find(({ isConnected }) => isConnected)?.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}
