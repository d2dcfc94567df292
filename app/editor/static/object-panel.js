// The list of objects: select, add, rename, reorder, merge and remove.

import { sendRequest } from "./api.js";
import { $, cloneTemplate, setChildren } from "./dom.js";
import { hasAbsenceFlag } from "./marks.js";
import { state } from "./state.js";
import { writeQueue } from "./write-queue.js";

const RENAME_DEBOUNCE_MS = 600;
const SELECTION_STORAGE_KEY = "selectedObject";

export class ObjectPanel {
  #rows = new Map();
  #draftKey = null; // the object whose name is being typed
  #renameTimer;
  #listener;

  /** `listener` has `onSelect()`, `onToggleAbsence(key)`, `onRemove()`, `onChange()` and `onError(error)`. */
  constructor(listener) {
    this.#listener = listener;
    $("#add-object").onclick = () => this.#addObject();
    $("#move-up").onclick = () => this.#moveSelected(-1);
    $("#move-down").onclick = () => this.#moveSelected(1);
    $("#remove-object").onclick = () => this.#showRemoveDialog();
    $("#remove-dialog form").onsubmit = ({ target }) => this.#removeSelected(target.elements.into.value || null);
  }

  /** The object that the brush and the box mark. */
  get selected() {
    return state.objects.find(({ key }) => key === sessionStorage.getItem(SELECTION_STORAGE_KEY)) ?? state.objects[0];
  }

  get hasUnsavedName() {
    return this.#draftKey !== null;
  }

  /** `marks` are those of the open photo, or null if it is not editable. */
  render(marks) {
    const { objects } = state;
    this.#rows = new Map(objects.map(({ key }) => [key, this.#rows.get(key) ?? this.#createRow(key)]));
    objects.forEach(({ key, name, colour }, index) => {
      const row = this.#rows.get(key);
      const [button, input, absenceButton] = row.children;
      row.style.setProperty("--object", colour);
      $("kbd", button).textContent = button.dataset.keys = index + 1;
      button.ariaPressed = key === this.selected.key;
      const isAbsent = hasAbsenceFlag(marks ?? [], key);
      Object.assign(absenceButton, { hidden: objects.length === 1 && !isAbsent, disabled: !marks, ariaPressed: isAbsent });
      if (input !== document.activeElement) input.value = name;
    });
    setChildren($("#objects"), [...this.#rows.values()]);
    $("#object-actions").hidden = objects.length < 2;
    $("#move-up").disabled = this.selected === objects[0];
    $("#move-down").disabled = this.selected === objects.at(-1);
    document.body.style.setProperty("--object", this.selected?.colour);
  }

  #createRow(key) {
    const row = cloneTemplate("object");
    const [button, input, absenceButton] = row.children;
    button.onclick = () => this.#select(key);
    absenceButton.onclick = () => this.#listener.onToggleAbsence(key);
    input.onfocus = () => input.select();
    input.onblur = () => this.#commitName(key, input.value);
    input.addEventListener("keydown", (event) => event.key === "Enter" && !event.isComposing && input.blur());
    input.oninput = () => {
      this.#draftKey = key;
      clearTimeout(this.#renameTimer);
      const name = input.value.trim(); // an empty or duplicate name may just be incomplete
      if (name && !state.objects.some((object) => object.key !== key && object.name === name)) {
        this.#renameTimer = setTimeout(() => this.#commitName(key, name), RENAME_DEBOUNCE_MS);
      }
      this.#listener.onChange();
    };
    return row;
  }

  #select(key) {
    sessionStorage.setItem(SELECTION_STORAGE_KEY, key);
    this.#listener.onSelect();
  }

  #commitName(key, name) {
    if (this.#draftKey !== key) return;
    clearTimeout(this.#renameTimer);
    this.#draftKey = null;
    const objects = state.objects.map((object) => (object.key === key ? { ...object, name } : object));
    this.#write(objects, "PUT", `objects/${key}`, { name });
  }

  #addObject() {
    let number = state.objects.length + 1;
    while (state.objects.some(({ name }) => name === `object ${number}`)) number += 1;
    const [key, name] = [crypto.randomUUID(), `object ${number}`];
    this.#write([...state.objects, { key, name, colour: "white" }], "PUT", `objects/${key}`, { name });
    this.#select(key);
    $("input", this.#rows.get(key)).focus();
  }

  #moveSelected(offset) {
    const { selected } = this;
    const index = state.objects.indexOf(selected);
    const objects = state.objects.toSpliced(index, 1).toSpliced(index + offset, 0, selected);
    this.#select(selected.key);
    this.#write(objects, "PUT", "objects", { keys: objects.map(({ key }) => key) });
  }

  #showRemoveDialog() {
    const others = state.objects.filter((object) => object !== this.selected);
    const options = others.map(({ key, name }) => new Option(`Merge them into ${name}`, key));
    $("#remove-dialog b").textContent = this.selected.name;
    $("#remove-dialog select").replaceChildren(new Option("Delete them", ""), ...options);
    $("#remove-dialog").showModal();
  }

  /** The server rewrites the edits of every photo, so editing is blocked until it has. */
  async #removeSelected(into) {
    const { key } = this.selected;
    document.body.inert = true;
    await this.#write(state.objects, "DELETE", `objects/${key}`, { into });
    if (into) this.#select(into);
    this.#listener.onRemove();
    document.body.inert = false;
  }

  /** Show `expectedObjects` at once, and queue the request. */
  async #write(expectedObjects, method, path, body) {
    state.objects = expectedObjects;
    await writeQueue.enqueue(async () => {
      const objects = await sendRequest(method, path, body);
      if (state.objects === expectedObjects) state.objects = objects;
    }).catch(this.#listener.onError);
  }
}
