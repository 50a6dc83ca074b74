// The page is whole without this script, which adds details on hover, and zoom.
const tip = document.getElementById("tip");
let current = null;

function related(mark) {
  const { event, iteration, block } = mark.dataset;
  if (block !== undefined) return `[data-block="${block}"]`;
  return `[data-iteration="${iteration}"], [data-from="${event}"], [data-to="${event}"]`;
}

function focusOn(mark) {
  for (const old of document.querySelectorAll(".lit, .focused")) old.classList.remove("lit", "focused");
  current = mark;
  tip.hidden = !mark;
  if (!mark) return;
  const figure = mark.closest("figure");
  figure.classList.add("focused");
  for (const each of figure.querySelectorAll(related(mark))) each.classList.add("lit");
  for (const { dataset } of figure.querySelectorAll(".edge.lit")) {
    const ends = `[data-event="${dataset.from}"], [data-event="${dataset.to}"]`;
    for (const end of figure.querySelectorAll(ends)) end.classList.add("lit");
  }
  tip.textContent = mark.dataset.tip;
}

addEventListener("pointermove", ({ target, clientX, clientY }) => {
  const mark = target.closest?.("[data-tip]") ?? null;
  if (mark !== current) focusOn(mark);
  if (!mark) return;
  const right = document.documentElement.clientWidth - tip.offsetWidth - 8;
  // Under the lanes, the details hide no edge.
  const places = [mark.closest(".chart")?.getBoundingClientRect().bottom, clientY + 20];
  const top = places.find((y) => y + tip.offsetHeight < innerHeight);
  tip.style.left = `${Math.max(0, Math.min(clientX + 14, right))}px`;
  tip.style.top = `${top ?? clientY - 12 - tip.offsetHeight}px`;
});

for (const zoom of document.querySelectorAll(".zoom")) {
  zoom.addEventListener("input", () => {
    const scroll = zoom.closest("figure").querySelector(".scroll");
    const middle = (scroll.scrollLeft + scroll.clientWidth / 2) / scroll.scrollWidth;
    scroll.firstElementChild.style.width = `${100 * 2 ** zoom.value}%`;
    scroll.scrollLeft = middle * scroll.scrollWidth - scroll.clientWidth / 2;
  });
}
