// What the user has typed into one widget. It outlives a reload of the page, where the browser lets it.

export class Kept {
  /** @param {string} widget what tells this widget from all others */
  constructor(widget) {
    this.widget = widget;
    /** @type {Map<string, unknown>} */
    this.values = new Map();
  }

  /** @param {string} key @returns {any} */
  get(key) {
    if (this.values.has(key)) return this.values.get(key);
    try {
      return JSON.parse(sessionStorage.getItem(`${this.widget}/${key}`) ?? "null");
    } catch {
      return null;
    }
  }

  /** @param {string} key @param {unknown} value */
  set(key, value) {
    this.values.set(key, value);
    try {
      // If the new value is too large, the old one must not come back in its place.
      sessionStorage.removeItem(`${this.widget}/${key}`);
      sessionStorage.setItem(`${this.widget}/${key}`, JSON.stringify(value));
    } catch {
      // The storage is full or forbidden, so the value lasts as long as the page.
    }
  }
}
