export function list(texts) {
  const element = document.createElement("ul");
  element.append(...texts.map((textContent) => Object.assign(document.createElement("li"), { textContent })));
  return element;
}
