// The pad's side in the browser. Strokes are sent to Python after a pause in the writing.
const PAUSE_MS = 500;

function element(tag, parent, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function showEntry(entry, parent) {
  const row = (kind, text) => text && element("div", parent, { className: `wmlib-${kind}`, textContent: text });
  const percent = (share) => `${Math.round(100 * share)}%`;
  row("latex", entry.latex);
  row("confidence", entry.latex && `Confidence ${percent(entry.confidence)}`);
  const others = (entry.alternatives ?? []).map((other) => `${other.latex} (${percent(other.confidence)})`);
  row("alternatives", others.length && `Or: ${others.join(",  ")}`);
  row("solution", entry.solution);
  row("problem", entry.error ?? entry.solve_error);
  row("problem", entry.warning);
}

function render({ model, el }) {
  const [width, height] = model.get("size");
  const root = element("div", el, { className: "wmlib-pad" });
  const sharpness = window.devicePixelRatio || 1;
  const canvas = element("canvas", root, { width: width * sharpness, height: height * sharpness });
  canvas.style.width = `${width}px`;
  canvas.setAttribute("aria-label", "Write a formula here");
  const controls = element("div", root, { className: "wmlib-controls" });
  const undo = element("button", controls, { textContent: "Undo" });
  const clear = element("button", controls, { textContent: "Clear" });
  const label = element("label", controls);
  const system = element("input", label, { type: "checkbox" });
  label.append(" Solve the lines as a system");
  const status = element("span", controls, { className: "wmlib-status" });
  const result = element("div", root, { className: "wmlib-result", ariaLive: "polite" });
  const attention = element("div", root, { className: "wmlib-attention" });

  let strokes = model.get("strokes");
  let history = []; // earlier states, so that Clear can be undone too
  let current = null; // the stroke under way, and the pointer that draws it
  let timer;

  function paint() {
    const pen = canvas.getContext("2d");
    pen.setTransform(sharpness, 0, 0, sharpness, 0, 0);
    pen.clearRect(0, 0, width, height);
    Object.assign(pen, { lineWidth: 3, lineCap: "round", lineJoin: "round" });
    for (const points of current ? [...strokes, current.points] : strokes) {
      pen.beginPath();
      pen.moveTo(points[0][0] - 0.1, points[0][1]); // so that a dot shows
      points.forEach(([x, y]) => pen.lineTo(x, y));
      pen.stroke();
    }
    undo.disabled = !history.length && !strokes.length;
    clear.disabled = !strokes.length;
  }

  // By value, since the kernel echoes what it is sent as a new array.
  const isSent = () => JSON.stringify(strokes) === JSON.stringify(model.get("strokes"));

  function send() {
    status.textContent = isSent() ? "" : "Reading…";
    model.set("strokes", strokes);
    model.save_changes();
  }

  function change(next, remember = true) {
    if (remember) history.push(strokes);
    strokes = next;
    paint();
    status.textContent = "Reading…";
    clearTimeout(timer);
    timer = setTimeout(send, PAUSE_MS);
  }

  function place(event) {
    const box = canvas.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top].map((at) => Math.round((10 * at * width) / box.width) / 10);
  }

  canvas.onpointerdown = (event) => {
    // A palm may land before the pen does. Otherwise the first pointer keeps the stroke.
    if (event.button !== 0 || (current && event.pointerType !== "pen")) return;
    clearTimeout(timer);
    canvas.setPointerCapture(event.pointerId);
    current = { pointer: event.pointerId, points: [place(event)] };
    paint();
  };
  canvas.onpointermove = (event) => {
    if (event.pointerId !== current?.pointer) return;
    const events = event.getCoalescedEvents?.() ?? [];
    current.points.push(...(events.length ? events : [event]).map(place));
    paint();
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => {
    if (event.pointerId !== current?.pointer) return;
    const { points } = current;
    current = null;
    change([...strokes, points]);
  };
  undo.onclick = () => change(history.pop() ?? strokes.slice(0, -1), false);
  clear.onclick = () => change([]);
  system.onchange = () => {
    model.set("system", system.checked);
    model.save_changes();
  };

  function showResult() {
    const sheet = model.get("result");
    result.replaceChildren();
    (sheet.lines ?? [sheet]).forEach((entry) => showEntry(entry, result));
    if (sheet.lines && model.get("system")) showEntry({ solution: sheet.solution, error: sheet.solve_error }, result);
    if (isSent()) status.textContent = "";
    system.checked = model.get("system");
  }

  function showAttention() {
    attention.replaceChildren();
    for (const src of model.get("attention")) element("img", attention, { src, alt: "Where the model looked for each symbol" });
  }

  model.on("change:result", showResult);
  model.on("change:attention", showAttention);
  model.on("change:strokes", () => {
    if (isSent()) return;
    [strokes, history] = [model.get("strokes"), []]; // set from Python, or in another view
    paint();
  });
  paint();
  showResult();
  showAttention();
  return () => clearTimeout(timer);
}

export default { render };
