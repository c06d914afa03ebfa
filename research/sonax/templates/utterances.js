// Sorts and filters the cards of utterances.html. A notebook may show several such pages in one document.
for (const section of document.querySelectorAll(".utterances:not([data-ready])")) {
  section.dataset.ready = "";
  const form = section.querySelector("form"), list = section.querySelector(".cards");
  const cards = Array.from(list.children, (element) => ({
    element,
    text: Array.from(element.querySelectorAll("h3, p[dir]"), (part) => `${part.textContent} ${part.title}`)
      .join(" ").replace(/\s+/g, " ").toLowerCase(),
    values: new Map(Array.from(element.querySelectorAll("data"), (data) => [data.dataset.key, Number(data.value)])),
  }));
  const { find, speaker, key, reversed, wrong, count } = form.elements;

  const filter = () => {
    const wanted = find.value.trim().toLowerCase();
    for (const { element, text } of cards) {
      element.hidden = !text.includes(wanted) || (wrong.checked && !element.querySelector(".wrong")) ||
        (speaker.value !== "" && speaker.value !== element.dataset.speaker);
    }
    count.value = `${cards.filter(({ element }) => !element.hidden).length} of ${cards.length}`;
  };
  const sort = () => {
    const rank = ({ values }) => values.has(key.value) ? values.get(key.value) * (reversed.checked ? -1 : 1) : Infinity;
    list.append(...[...cards].sort((a, b) => rank(a) - rank(b) || 0).map(({ element }) => element));
  };
  form.addEventListener("input", ({ target }) => (target === key || target === reversed ? sort() : filter()));
  form.addEventListener("submit", (event) => event.preventDefault());
  list.addEventListener("play", ({ target }) => {
    for (const other of list.querySelectorAll("audio")) if (other !== target && !other.paused) other.pause();
  }, true);
  filter();
}
