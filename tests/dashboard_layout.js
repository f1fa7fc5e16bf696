// What cannot be read on the page as it stands: each fault as a line of text.
() => {
  const faults = new Set(), texts = [], SLACK = 1.5; // pixels
  const page = document.documentElement;
  if (page.scrollWidth > page.clientWidth) faults.add("The page scrolls sideways");

  const walker = document.createTreeWalker(document.querySelector(".ewa"), NodeFilter.SHOW_TEXT), range = new Range();
  while (walker.nextNode()) {
    const node = walker.currentNode, text = node.data.trim();
    if (!text || node.parentElement.closest("option, textarea, title")) continue;
    range.selectNodeContents(node);
    for (let { left, right, top, bottom, height } of range.getClientRects()) {
      [top, bottom] = [top + height / 5, bottom - height / 5]; // the letters, without the space between lines
      for (let parent = node.parentElement; parent !== document.body; parent = parent.parentElement) {
        const { overflow, contain } = getComputedStyle(parent), box = parent.getBoundingClientRect();
        if (overflow === "visible" && contain === "none") continue;
        const outside = Math.max(box.left - left, right - box.right, box.top - top, bottom - box.bottom);
        if (outside > SLACK && !overflow.includes("auto")) faults.add(`Cut off: ${text}`);
        [left, right] = [Math.max(left, box.left), Math.min(right, box.right)];
        [top, bottom] = [Math.max(top, box.top), Math.min(bottom, box.bottom)];
        if (left >= right || top >= bottom) break;
      }
      // A heading or a row that stays in view is meant to cover what scrolls beneath it.
      const scroller = node.parentElement.closest("thead, .earned")?.closest(".scroll");
      const covers = scroller && scroller.scrollHeight > scroller.clientHeight + SLACK;
      if (left < right && top < bottom && !covers) texts.push({ text, left, right, top, bottom });
    }
  }
  texts.forEach((one, k) => {
    for (const other of texts.slice(0, k)) {
      const across = Math.min(one.right, other.right) - Math.max(one.left, other.left);
      const down = Math.min(one.bottom, other.bottom) - Math.max(one.top, other.top);
      if (Math.min(across, down) > SLACK) faults.add(`Overlapping: ${other.text} | ${one.text}`);
    }
  });

  for (const input of document.querySelectorAll(".ewa input:not([type])")) {
    if (input.scrollWidth > input.clientWidth + SLACK) faults.add(`Cut off: ${input.value}`);
  }
  return [...faults];
}
