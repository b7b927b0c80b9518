// The pad's side in the browser. It draws, and shows what Python makes of the strokes.
const PAUSE_MS = 500; // strokes are sent after this long a pause in the writing
const PATIENCE_MS = 8000; // how long the kernel may stay silent
const SILENCE =
  "The kernel does not answer. If it is busy, wait. " +
  "If it was restarted, run this cell again.";
const ERASER_WIDTH = 20;

function element(tag, parent, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function percent(share) {
  return `${Math.round(100 * share)}%`;
}

function row(parent, kind, textContent) {
  if (textContent) element("div", parent, { className: `wmlib-${kind}`, textContent });
}

// An entry is what was read from one line: see answer_sheet.py.
function showEntry(entry, parent, correct) {
  const latex = element("div", parent, {
    className: "wmlib-latex",
    textContent: entry.latex ?? "",
    contentEditable: "plaintext-only",
    spellcheck: false,
    role: "textbox",
    title: "Edit the LaTeX, and press Enter",
  });
  latex.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    latex.blur();
  };
  latex.onblur = () => {
    if (latex.textContent !== (entry.latex ?? "")) correct(latex.textContent);
  };
  if (entry.corrected) row(parent, "confidence", "Corrected by you");
  else if (entry.latex) row(parent, "confidence", `Confidence ${percent(entry.confidence)}`);
  if (entry.alternatives?.length) {
    const others = element("div", parent, { className: "wmlib-alternatives" });
    others.append("Or:");
    for (const other of entry.alternatives) {
      const textContent = `${other.latex} (${percent(other.confidence)})`;
      element("button", others, { textContent, onclick: () => correct(other.latex) });
    }
  }
  row(parent, "solution", entry.solution);
  row(parent, "problem", entry.error ?? entry.solve_error);
  row(parent, "problem", entry.warning);
}

function pathOf(points) {
  const path = new Path2D();
  path.moveTo(points[0][0] - 0.1, points[0][1]); // so that a dot shows
  points.forEach(([x, y]) => path.lineTo(x, y));
  return path;
}

// A stroke that leaves the canvas ends there, and another starts where it comes back.
function visibleParts(points, width, height) {
  const parts = [[]];
  for (const [x, y] of points) {
    if (x >= 0 && x <= width && y >= 0 && y <= height) parts.at(-1).push([x, y]);
    else parts.push([]);
  }
  return parts.filter((part) => part.length);
}

function render({ model, el }) {
  const [width, height] = model.get("size");
  const root = element("div", el, { className: "wmlib-pad" });
  root.dataset.name = model.get("_name");
  root.dataset.lmSuppressShortcuts = "true"; // or JupyterLab takes typing for commands
  const sharpness = window.devicePixelRatio || 1;
  const canvas = element("canvas", root);
  canvas.width = width * sharpness;
  canvas.height = height * sharpness;
  canvas.style.width = `${width}px`;
  canvas.setAttribute("aria-label", "Write a formula here");
  const pen = canvas.getContext("2d");
  const controls = element("div", root, { className: "wmlib-controls" });
  const [undo, clear, save] = ["Undo", "Clear", "Save"].map((textContent) =>
    element("button", controls, { textContent }),
  );
  const [eraser, system] = [" Eraser", " Solve the lines as a system"].map((text) => {
    const label = element("label", controls);
    const box = element("input", label, { type: "checkbox" });
    label.append(text);
    return box;
  });
  const status = element("div", root, { className: "wmlib-status", role: "status" });
  const result = element("div", root, { className: "wmlib-result" });
  result.ariaLive = "polite";
  const attention = element("div", root, { className: "wmlib-attention" });
  attention.style.maxWidth = `${width}px`;

  let strokes = model.get("strokes");
  let history = []; // earlier states, so that Clear can be undone too
  let current = null; // the stroke under way, and the pointer that draws it
  let pause, patience;

  function paint() {
    pen.setTransform(sharpness, 0, 0, sharpness, 0, 0);
    pen.clearRect(0, 0, width, height);
    Object.assign(pen, { lineWidth: 3, lineCap: "round", lineJoin: "round" });
    const isWriting = current && !current.isEraser;
    const parts = isWriting ? visibleParts(current.points, width, height) : [];
    for (const points of [...strokes, ...parts]) pen.stroke(pathOf(points));
    undo.disabled = !history.length && !strokes.length;
    clear.disabled = !strokes.length;
    save.disabled = !strokes.length || result.inert;
  }

  function say(text = "", isProblem = false) {
    clearTimeout(patience);
    status.textContent = text;
    status.classList.toggle("wmlib-problem", isProblem);
  }

  function awaitKernel(text) {
    say(text);
    patience = setTimeout(() => {
      say(SILENCE, true);
      if (result.inert) root.classList.add("wmlib-unanswered");
    }, PATIENCE_MS);
  }

  // An answer to earlier strokes is dimmed, and cannot be corrected or saved.
  function markAnswer(isOld) {
    result.inert = attention.inert = isOld;
    if (!isOld) root.classList.remove("wmlib-unanswered");
    paint();
  }

  // By value, since the kernel echoes what it is sent as a new array.
  function isSent() {
    return JSON.stringify(strokes) === JSON.stringify(model.get("strokes"));
  }

  let isAnswered = true; // whether the result is of the strokes that were last sent
  function send() {
    isAnswered &&= isSent();
    if (isAnswered) return showResult();
    awaitKernel("Reading…");
    model.set("strokes", strokes);
    model.save_changes();
  }

  function change(next, remember = true) {
    if (remember) history.push(strokes);
    strokes = next;
    markAnswer(true);
    say("Reading…");
    clearTimeout(pause);
    pause = setTimeout(send, PAUSE_MS);
  }

  function request(text, message) {
    awaitKernel(text);
    model.send(message);
  }

  // In the pad's own pixels, to a tenth, even if a narrow window has shrunk it.
  function place(event) {
    const box = canvas.getBoundingClientRect();
    const scaled = (offset) => Math.round((10 * offset * width) / box.width) / 10;
    return [scaled(event.clientX - box.left), scaled(event.clientY - box.top)];
  }

  // A touch of the eraser takes one stroke: the nearest, or of equals the newest.
  function erase([x, y]) {
    for (let reach = 4; reach <= ERASER_WIDTH && !current.hasErased; reach += 4) {
      pen.lineWidth = reach;
      const found = strokes.findLastIndex((points) =>
        pen.isPointInStroke(pathOf(points), x * sharpness, y * sharpness),
      );
      current.hasErased = found >= 0;
      if (current.hasErased) change(strokes.toSpliced(found, 1));
    }
  }

  canvas.onpointerdown = (event) => {
    const isPensEraser = event.button === 5;
    // The first pointer keeps the stroke, unless it was a palm and a pen follows.
    if (event.button !== 0 && !isPensEraser) return;
    if (current && event.pointerType !== "pen") return;
    canvas.setPointerCapture(event.pointerId);
    const isEraser = eraser.checked || isPensEraser;
    current = { pointer: event.pointerId, points: [place(event)], isEraser };
    if (isEraser) return erase(place(event));
    clearTimeout(pause);
    paint();
  };
  canvas.onpointermove = (event) => {
    if (event.pointerId !== current?.pointer) return;
    const events = event.getCoalescedEvents?.() ?? [];
    const places = (events.length ? events : [event]).map(place);
    if (current.isEraser) return places.forEach(erase);
    current.points.push(...places);
    paint();
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => {
    if (event.pointerId !== current?.pointer) return;
    const { points, isEraser } = current;
    current = null;
    if (!isEraser) change([...strokes, ...visibleParts(points, width, height)]);
  };
  undo.onclick = () => change(history.pop() ?? strokes.slice(0, -1), false);
  clear.onclick = () => {
    eraser.checked = false; // there is nothing left to erase
    change([]);
  };
  save.onclick = () => request("Saving…", { kind: "save" });
  system.onchange = () => {
    awaitKernel("Solving…");
    model.set("system", system.checked);
    model.save_changes();
  };

  function showResult() {
    const sheet = model.get("result");
    result.replaceChildren();
    const entries = model.get("strokes").length ? (sheet.lines ?? [sheet]) : [];
    entries.forEach((entry, index) =>
      showEntry(entry, result, (latex) =>
        request("Solving…", { kind: "correct", line: index + 1, latex }),
      ),
    );
    if (sheet.lines && model.get("system")) {
      row(result, "solution", sheet.solution);
      row(result, "problem", sheet.solve_error);
      row(result, "problem", sheet.system_warning);
    }
    system.checked = model.get("system");
    isAnswered = true;
    if (isSent()) say();
    markAnswer(!isSent());
  }

  function showAttention() {
    attention.replaceChildren();
    const alt = "Where the model looked for each symbol";
    for (const src of model.get("attention")) element("img", attention, { src, alt });
  }

  // In steps, so that dragging a window's edge does not redraw at every pixel.
  const watcher = new ResizeObserver(() => {
    if (!attention.clientWidth) return;
    model.set("_room", Math.max(200, 40 * Math.floor(attention.clientWidth / 40)));
    model.save_changes();
  });
  watcher.observe(attention);

  model.on("msg:custom", ({ text, problem }) => say(problem ?? text, Boolean(problem)));
  model.on("change:result", showResult);
  model.on("change:attention", showAttention);
  model.on("change:strokes", () => {
    if (isSent()) return;
    strokes = model.get("strokes"); // set from Python, or in another view
    history = [];
    paint();
  });
  showResult();
  showAttention();
  return () => {
    [pause, patience].forEach(clearTimeout);
    watcher.disconnect();
  };
}

export default { render };
