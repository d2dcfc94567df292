// DOM helpers. Text from files is only ever assigned to `textContent`.

export const $ = (selector, root = document) => root.querySelector(selector);

export const cloneTemplate = (id) => $(`#${id}`).content.firstElementChild.cloneNode(true);

/** Replace the children of `parent` only if they differ, which preserves focus and hover. */
export function setChildren(parent, children) {
  const isSame = children.length === parent.childNodes.length && children.every((child, index) => child === parent.childNodes[index]);
  if (!isSame) parent.replaceChildren(...children);
}
