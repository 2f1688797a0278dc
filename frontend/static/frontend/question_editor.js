// The question editor: a card for each question. The JSON in `field` is what the form sends, and the server checks it.

const WORDING = ["label", "help", "min_label", "max_label"];
const STARTING_VALUES = { choice: { choices: ["Yes", "No"] }, scale: { min: 1, max: 5 } };
const MAX_NAME_LENGTH = 30;

export function mountEditor(root, field) {
  const part = (name) => root.querySelector(`[data-part=${name}]`);
  const { builtIn, keysByType, whyFixed } = JSON.parse(document.getElementById("editor-config").textContent);
  const list = part("list");
  const isBuiltIn = new WeakSet();
  // A new question's name follows its label until the name is edited.
  const namedByLabel = new WeakSet();
  let questions = [];
  let removed = null;

  const inputsOf = (card) => [...card.querySelectorAll("[data-key]")];
  const placeOf = (element) => [...list.children].indexOf(element.closest(".question-card"));
  const applies = (key, { type }) => !Object.values(keysByType).flat().includes(key) || Boolean(keysByType[type]?.includes?.(key));

  function load() {
    let given = null;
    try {
      given = JSON.parse(field.value);
    } catch {
      // The text stays in its box, and the server says what is wrong with it.
    }
    const isReadable = Array.isArray(given) && given.every((one) => one?.constructor === Object);
    part("cards").hidden = !isReadable;
    if (!isReadable) part("json").open = true;
    questions = isReadable ? given : [];
    for (const question of questions) if (builtIn.some(({ name }) => name === question.name)) isBuiltIn.add(question);
    removed = null;
    draw();
  }

  function store() {
    // What was typed for another type stays on the card, in case the type is changed back.
    const kept = (question) => Object.entries(question).filter(([key, value]) => value !== null && applies(key, question));
    field.value = `[\n${questions.map((question) => JSON.stringify(Object.fromEntries(kept(question)))).join(",\n")}\n]`;
    root.dispatchEvent(new Event("input", { bubbles: true }));
  }

  function draw() {
    list.replaceChildren(...questions.map(cardFor));
    update();
  }

  function cardFor(question) {
    const card = part("card").content.firstElementChild.cloneNode(true);
    for (const input of inputsOf(card)) {
      const { key } = input.dataset;
      if (input.type === "checkbox") input.checked = question[key] ?? key === "required";
      else input.value = [question[key] ?? ""].flat().join("\n");
      input.disabled = whyFixed ? !WORDING.includes(key) : isBuiltIn.has(question) && ["name", "type"].includes(key);
    }
    card.querySelector(".badge").hidden = !isBuiltIn.has(question);
    card.querySelector("details").open = ["shown_if", "help", "min_length", "max_length", "min_choices", "max_choices"].some((key) => question[key]);
    return card;
  }

  // Everything on the cards that depends on another field or another card. Nothing that is being typed in is touched.
  function update() {
    questions.forEach((question, place) => {
      const card = list.children[place];
      card.ariaLabel = card.querySelector("h3").textContent = `Question ${place + 1}`;
      card.querySelector("[data-action=up]").disabled = place === 0;
      card.querySelector("[data-action=down]").disabled = place === questions.length - 1;
      for (const input of inputsOf(card)) {
        const { key } = input.dataset;
        input.closest("label").hidden = !applies(key, question) || (key.endsWith("_choices") && !question.multiple);
      }
      listConditions(card.querySelector("[data-key=shown_if]"), question, questions.slice(0, place));
    });
    for (const button of root.querySelectorAll("[data-restore]")) {
      button.hidden = questions.some((question) => isBuiltIn.has(question) && question.name === button.dataset.restore);
    }
    part("removed").hidden = removed === null;
  }

  function listConditions(select, question, earlier) {
    const valueOf = (name, choice) => JSON.stringify({ question: name, choice });
    const options = earlier
      .filter(({ type, choices }) => type === "choice" && Array.isArray(choices))
      .flatMap(({ name, label, choices }) => choices.map((choice) => new Option(`If “${label || name}” is “${choice}”`, valueOf(name, choice))));
    const { shown_if: condition } = question;
    const chosen = condition ? valueOf(condition.question, condition.choice) : "";
    if (chosen && !options.some(({ value }) => value === chosen)) {
      options.push(new Option(`If “${condition.question}” is “${condition.choice}” (no earlier question offers this)`, chosen));
    }
    select.replaceChildren(new Option("Always", ""), ...options);
    select.value = chosen;
  }

  function read(input) {
    if (input.type === "checkbox") return input.checked;
    if (input.value === "") return null;
    if (input.type === "number") return input.valueAsNumber;
    if (input.dataset.key === "shown_if") return JSON.parse(input.value);
    if (input.dataset.key === "choices") return input.value.split("\n").map((line) => line.trim()).filter(Boolean);
    return input.value;
  }

  function nameFor(question) {
    const words = (question.label ?? "").normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().match(/[a-z][a-z0-9]*/g) ?? [];
    let stem = words.shift()?.slice(0, MAX_NAME_LENGTH - 3) ?? `${question.type}_answer`;
    while (words.length && `${stem}_${words[0]}`.length <= MAX_NAME_LENGTH - 3) stem += `_${words.shift()}`;
    const taken = [...builtIn, ...questions].filter((other) => other !== question).map(({ name }) => name);
    let name = stem;
    for (let number = 2; taken.includes(name); number++) name = `${stem}_${number}`;
    return name;
  }

  // A condition goes along when its question is renamed, or its choice reworded.
  function set(question, key, value) {
    const dependents = questions.filter((other) => other !== question && other.shown_if && other.shown_if.question === question.name);
    const hasNamesake = questions.some((other) => other !== question && other.name === question.name);
    for (const { shown_if: condition } of hasNamesake ? [] : dependents) {
      if (key === "name") condition.question = value;
      if (key === "choices" && value && value.length === question.choices?.length && !value.includes(condition.choice)) {
        condition.choice = value[question.choices.indexOf(condition.choice)] ?? condition.choice;
      }
    }
    question[key] = value;
  }

  function edit(input) {
    const [place, { key }] = [placeOf(input), input.dataset];
    const question = questions[place];
    set(question, key, read(input));
    if (key === "name") namedByLabel.delete(question);
    if (key === "label" && namedByLabel.has(question)) {
      set(question, "name", nameFor(question));
      list.children[place].querySelector("[data-key=name]").value = question.name;
    }
    if (key === "type") {
      Object.assign(question, { ...structuredClone(STARTING_VALUES[question.type]), ...question });
      draw();
      focus(place, "[data-key=type]");
    } else update();
  }

  function focus(place, selector) {
    const card = list.children[place];
    (card?.querySelector(`${selector}:enabled`) ?? card?.querySelector("[data-key=label]"))?.focus();
  }

  function insert(question, place) {
    questions.splice(place, 0, question);
    draw();
    focus(place, "[data-key=label]");
  }

  function add(type) {
    const question = { name: "", type, label: "", required: true, ...structuredClone(STARTING_VALUES[type]) };
    question.name = nameFor(question);
    namedByLabel.add(question);
    insert(question, questions.length);
  }

  function restore(name) {
    const place = builtIn.findIndex((one) => one.name === name);
    const question = { ...builtIn[place] };
    if (removed?.question.name === name) removed = null;
    isBuiltIn.add(question);
    insert(question, Math.min(place, questions.length));
  }

  function act(action, place) {
    if (action === "undo") {
      const last = removed;
      removed = null;
      return insert(last.question, Math.min(last.place, questions.length));
    }
    const [question] = questions.splice(place, 1);
    if (action === "remove") {
      removed = { question, place };
      part("removed").firstElementChild.textContent = `“${question.label || question.name}” was removed.`;
      draw();
      return part("removed").querySelector("button").focus();
    }
    const to = action === "up" ? place - 1 : place + 1;
    insert(question, to);
    focus(to, `[data-action=${action}]`);
  }

  list.addEventListener("input", ({ target }) => {
    edit(target);
    store();
  });
  // Enter in a card would send the whole form.
  list.addEventListener("keydown", (event) => event.key === "Enter" && !event.isComposing && event.target.matches("input") && event.preventDefault());
  root.addEventListener("click", ({ target }) => {
    if (!target.matches("button")) return;
    if (target.dataset.add) add(target.dataset.add);
    else if (target.dataset.restore) restore(target.dataset.restore);
    else act(target.dataset.action, placeOf(target));
    store();
  });
  field.addEventListener("input", load);

  // A problem begins with its question's name or number, and goes on that card.
  function showProblems(problems) {
    const item = (text) => Object.assign(document.createElement("li"), { textContent: text });
    const lists = [...root.querySelectorAll(".errorlist")];
    for (const errors of lists) errors.replaceChildren();
    for (const problem of problems) {
      const openings = ({ name }, place) => [`“${name}”: `, `Question ${place + 1}: `];
      const place = questions.findLastIndex((question, at) => openings(question, at).some((opening) => problem.startsWith(opening)));
      (list.children[place]?.querySelector(".errorlist") ?? part("problems")).append(item(problem));
    }
  }

  part("json").open = false;
  load();
  showProblems([...part("problems").children].map(({ textContent }) => textContent));
  return { showProblems };
}
