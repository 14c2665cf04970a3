// A scrolling grid that holds only the cells in view, so that its cost is free of their number.

import { h } from "./dom.js";

export class VirtualGrid {
  /** `cell(i)` returns item i's element; one that is in the grid already stays as it is. */
  constructor(scroller, { width, height, gap = 0, cell, signal }) {
    Object.assign(this, { scroller, width, height, gap, cell, count: 0, across: 1 });
    this.sheet = h(".virtual");
    scroller.append(this.sheet);
    scroller.addEventListener("scroll", () => this.draw(), { passive: true });
    const observer = new ResizeObserver(() => this.draw());
    observer.observe(scroller);
    signal.addEventListener("abort", () => observer.disconnect());
  }

  show(count) {
    this.count = count;
    this.draw();
  }

  reveal(i) {
    const top = Math.floor(i / this.across) * (this.height + this.gap);
    const { scrollTop, clientHeight } = this.scroller;
    if (top < scrollTop || top + this.height > scrollTop + clientHeight) {
      this.scroller.scrollTop = top - clientHeight / 2;
    }
    this.draw();
  }

  draw() {
    const { sheet, gap, scroller } = this;
    const [room, pitch] = [sheet.clientWidth + gap, this.height + gap];
    const across = (this.across = Math.max(Math.floor(room / (this.width + gap)), 1));
    sheet.style.height = `${Math.ceil(this.count / across) * pitch}px`;
    const first = Math.max(Math.floor(scroller.scrollTop / pitch) - 1, 0) * across;
    const last = (Math.ceil((scroller.scrollTop + scroller.clientHeight) / pitch) + 1) * across;
    const cells = [];
    for (let i = first; i < Math.min(last, this.count); i++) {
      const cell = this.cell(i);
      cell.style.left = `${((i % across) * room) / across}px`;
      cell.style.top = `${Math.floor(i / across) * pitch}px`;
      cell.style.width = `${room / across - gap}px`;
      cell.style.height = `${this.height}px`;
      cells.push(cell);
    }
    // Moving an element would take the focus from it, so the others are moved around that one.
    const wanted = new Set(cells);
    for (const cell of sheet.querySelectorAll(":scope > *")) if (!wanted.has(cell)) cell.remove();
    let next = sheet.firstChild;
    for (const cell of cells) {
      if (cell === next || cell.contains(document.activeElement)) next = cell.nextSibling;
      else sheet.insertBefore(cell, next);
    }
  }
}
