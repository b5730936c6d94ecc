// The one way that pages make elements. Strings become text nodes, so users' text is never read as markup.

/** h("a.button.primary", {href, onclick}, "Text", child, [more]). Children that are null or false are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  fill(element, rest);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (name === "value" && tag !== "progress") element.value = value ?? "";
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return element;
}

/** Replace an element's children. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

/** Like `fill`, but the keyboard's focus, open sections and sideways scrolling stay where they were. */
export function refill(element, ...children) {
  const all = (selector) => [...element.querySelectorAll(selector)];
  const stops = () => all("a, button, summary, input, select, [tabindex]");
  const [focused, wasOpen, offsets] = [document.activeElement, all("details").map((each) => each.open), all(".scrolls").map((each) => each.scrollLeft)];
  const isAlike = (each) => each.tagName === focused.tagName && each.href === focused.href && each.textContent === focused.textContent;
  const [position, rank] = [stops().indexOf(focused), stops().filter(isAlike).indexOf(focused)];
  fill(element, children);
  all("details").forEach((each, at) => (each.open = wasOpen[at] ?? each.open));
  all(".scrolls").forEach((each, at) => (each.scrollLeft = offsets[at] ?? 0));
  if (position >= 0) (stops().filter(isAlike)[rank] ?? (focused.matches(".scrolls") ? stops()[position] : null))?.focus({ preventScroll: true });
  return element;
}
