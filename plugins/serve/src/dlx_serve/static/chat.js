// The chat page. All text reaches the document as text nodes, so none is parsed as markup.

const STORAGE_KEY = `dlx-chat ${location.pathname}`;
const TIMEOUT_MILLISECONDS = 60_000;
const RETRY_STATUSES = [429, 503];
const PHASES_BY_STATUS = { 404: "closed", 409: "feedback" }; // expired, or at the turn limit

const getElement = (id) => document.getElementById(id);
const [transcript, input, feedback] = ["transcript", "message", "feedback"].map(getElement);

let state = loadState() ?? createState();
let isSending = false;

// `pending` is the request that has no response yet. It is repeated after a failure or a reload.
function createState() {
  return { id: null, turns: [], choices: [], phase: "messages", pending: { route: null } };
}

function loadState() {
  try {
    return JSON.parse(sessionStorage.getItem(STORAGE_KEY));
  } catch {
    return null; // The browser's settings can block storage.
  }
}

function saveState() {
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(state));
  } catch {
    // The conversation continues, but does not survive a reload.
  }
}

function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function createCard({ name, fields }) {
  const cells = fields.flatMap(({ label, value }) => [
    createElement("dt", {}, label),
    createElement("dd", {}, createElement("bdi", {}, value ?? "unknown")),
  ]);
  const heading = createElement("h2", { dir: "auto" }, name);
  const list = createElement("dl", {}, ...cells);
  return createElement("article", { className: "card", ariaLabel: name }, heading, list);
}

function createTurn({ speaker, text, items = [] }) {
  const label = speaker === "user" ? "You: " : "Assistant: ";
  const turn = createElement(
    "div",
    { className: `turn ${speaker}` },
    createElement("span", { className: "visually-hidden" }, label),
    createElement("p", { className: "utterance", dir: "auto" }, text),
  );
  if (items.length) {
    turn.append(createElement("div", { className: "cards" }, ...items.map(createCard)));
  }
  return turn;
}

function createChoice({ label, act }) {
  const onclick = (event) => {
    // The button disappears. After a tap, focus on the input would open the on-screen keyboard.
    (event.detail === 0 ? input : transcript).focus();
    sendMessage(label, { acts: [[act, 1]] });
  };
  return createElement("button", { type: "button", dir: "auto", onclick }, label);
}

function render(error = "") {
  saveState();
  // Only new turns are appended, so that a screen reader announces each once.
  transcript.append(...state.turns.slice(transcript.children.length).map(createTurn));
  getElement("choices").replaceChildren(...state.choices.map(createChoice));
  getElement("composer").hidden = state.phase !== "messages";
  getElement("send").ariaDisabled = String(isSending);
  feedback.hidden = state.phase !== "feedback";
  getElement("error-text").textContent = error;
  getElement("retry").hidden = !(error && state.pending);
  // A reply that is taller than the window is shown from its start.
  transcript.lastElementChild?.scrollIntoView();
}

function setPhase(phase) {
  state.phase = phase;
  render();
  ({ messages: input, feedback, closed: getElement("restart") })[phase].focus();
}

function applyReply(route, reply) {
  const text = route === "feedback" ? "Thank you for your feedback." : reply.text;
  state.id ??= reply.id;
  state.turns.push({ speaker: "system", text, items: reply.items });
  state.choices = reply.choices ?? [];
  if (route === "feedback") setPhase("closed");
  else if (reply.ended) setPhase("feedback");
  else render();
}

async function postRequest({ route, body }) {
  const response = await fetch(route ? `conversations/${state.id}/${route}` : "conversations", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MILLISECONDS),
  });
  return { status: response.status, reply: await response.json() };
}

async function sendPending() {
  if (isSending || !state.pending) return;
  const request = state.pending;
  isSending = true;
  render();
  const { status, reply } = await postRequest(request).catch(() => ({}));
  if (request !== state.pending) return; // The user has started a new conversation.
  isSending = false;
  if (!reply) return render("The server is unreachable.");
  if (RETRY_STATUSES.includes(status) || (status !== 200 && !state.id)) return render(reply.detail);
  state.pending = null;
  if (status === 200) return applyReply(request.route, reply);
  if (!(status in PHASES_BY_STATUS)) return render(reply.detail);
  state.turns.push({ speaker: "system", text: reply.detail });
  setPhase(PHASES_BY_STATUS[status]);
}

function sendMessage(text, content) {
  const messageId = crypto.getRandomValues(new Uint32Array(2)).join("-");
  state.turns.push({ speaker: "user", text });
  state.choices = [];
  state.pending = { route: "messages", body: { ...content, message_id: messageId } };
  sendPending();
}

getElement("composer").addEventListener("submit", async (event) => {
  event.preventDefault();
  await sendPending(); // A failed message goes first. Until it succeeds, the new text stays here.
  const text = input.value.trim().toWellFormed();
  if (text && !state.pending && state.phase === "messages") {
    input.value = "";
    sendMessage(text, { text });
  }
});

for (const button of feedback.querySelectorAll("button")) {
  button.addEventListener("click", () => {
    if (isSending) return;
    state.pending = { route: "feedback", body: { success: button.value === "true" } };
    sendPending();
  });
}

getElement("restart").addEventListener("click", () => {
  [state, isSending] = [createState(), false];
  transcript.replaceChildren();
  setPhase("messages");
  sendPending();
});

getElement("retry").addEventListener("click", () => {
  (state.phase === "feedback" ? feedback : input).focus();
  sendPending();
});

addEventListener("online", sendPending);
render();
sendPending();
