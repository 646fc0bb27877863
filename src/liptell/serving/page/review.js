"use strict";
// Whatever came from a file or from the service is set as text, never as markup.

const { reasons, results } = JSON.parse(document.getElementById("data").textContent);
const STREAMS = { video: "Face", audio: "Voice", both: "Together" };
const FLAGGED = { video: "face", audio: "voice", both: "face and voice" };
const LONG_BYTES = 25e6; // larger files go in as jobs, which report their progress

const byId = (id) => document.getElementById(id);
const copyOf = (id) => byId(id).content.firstElementChild.cloneNode(true);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const sentence = (text) => text[0].toUpperCase() + text.slice(1).replace(/\.?$/, ".");
const clock = (s) => `${Math.floor(s / 60)}:${(s % 60).toFixed(1).padStart(4, "0")}`;
const modelName = (model) => model.family + (model.version ? `, version ${model.version}` : "");

// One result

function explain(verdict) {
  const examined = `${verdict.analysed.toFixed(1)} of ${verdict.duration.toFixed(1)} seconds`;
  const reason = reasons[verdict.reason];
  if (verdict.label === "inconclusive") {
    return `This video could not be judged, because ${reason}. That does not make it real.`;
  }
  if (verdict.label === "real") {
    return `The face and the voice were examined for ${examined}, and no fake was found.`;
  }
  const partly = reason ? ` It could be examined only in part, because ${reason}.` : "";
  return `The marked stretches look manipulated. Click one to watch it.${partly}`;
}

function drawLane(stream, verdict, timeline, video) {
  const lane = copyOf("lane"), plot = lane.querySelector(".plot");
  const scores = timeline.scores[stream], width = timeline.step / verdict.duration;
  const whole = verdict[`${stream}_score`];
  const share = (seconds) => `${(100 * seconds) / verdict.duration}%`;
  const place = (element, start, end) => {
    Object.assign(element.style, { left: share(start), width: share(end - start) });
    plot.append(element);
  };
  lane.querySelector(".stream").textContent =
    STREAMS[stream] + (whole == null ? "" : ` ${whole.toFixed(2)}`);
  const outline = scores.map((score, i) => `V${1 - (score ?? 0)}H${(i + 1) * width}`);
  lane.querySelector("path").setAttribute("d", `M0 1${outline.join("")}V1Z`);

  for (const gap of scores.map((x) => (x === null ? "-" : "x")).join("").matchAll(/-+/g)) {
    const [start, end] = [gap.index, gap.index + gap[0].length].map((i) => i * timeline.step);
    place(make("i", { className: "gap", title: "Not examined" }), start, end);
  }
  for (const segment of verdict.segments) {
    if ([stream, "both"].includes(segment.modality)) {
      const flag = jumpButton(segment, video);
      Object.assign(flag, { className: "flag", title: flag.textContent, textContent: "" });
      place(flag, segment.start, segment.end);
    }
  }
  plot.onclick = (event) => {
    const box = plot.getBoundingClientRect();
    video.currentTime = ((event.clientX - box.left) / box.width) * verdict.duration;
  };
  video.addEventListener("timeupdate", () => {
    lane.querySelector(".playhead").style.left = share(video.currentTime);
  });
  return lane;
}

function jumpButton({ start, end, modality }, video) {
  return make("button", {
    textContent: `${clock(start)} to ${clock(end)}, ${FLAGGED[modality]}`,
    onclick(event) {
      event.stopPropagation();
      video.currentTime = start;
    },
  });
}

function offerFeedback(row, id) {
  row.hidden = false;
  for (const button of row.querySelectorAll("button")) {
    button.onclick = async () => {
      const body = JSON.stringify({ id, label: button.value });
      const { error } = await ask("feedback", { method: "POST", body });
      row.querySelector("output").value = error ? error.message : `Recorded as ${button.value}.`;
    };
  }
}

function show({ answer, timeline, video: source }) {
  const article = copyOf("result"), part = (name) => article.querySelector(name);
  const video = part("video"), label = answer.error ? "error" : answer.label;
  article.className = label;
  part(".name").textContent = answer.path;
  part(".label").textContent = answer.error ? "Not judged" : sentence(label).slice(0, -1);
  part(".explanation").textContent = answer.error ? sentence(answer.error.message) : explain(answer);
  video.onerror = () => {
    video.hidden = true;
    part(".unplayable").hidden = false;
  };
  video.src = source;
  if (answer.error) return article;

  if (answer.score !== null) {
    const [score, threshold] = [answer.score, answer.threshold].map((x) => x.toFixed(3));
    part(".score").textContent = `score ${score}; a video is called fake from ${threshold}`;
  }
  if (timeline) {
    const streams = Object.keys(STREAMS).filter((stream) => stream in timeline.scores);
    const axis = make("div", { className: "axis faint" });
    const marks = [clock(0), "taller is more suspicious; hatched was not examined", clock(answer.duration)];
    axis.append(...marks.map((textContent) => make("span", { textContent })));
    part(".timeline").append(...streams.map((x) => drawLane(x, answer, timeline, video)), axis);
  }
  part(".segments").append(...answer.segments.map((segment) => jumpButton(segment, video)));
  part(".warnings").append(...answer.warnings.map((textContent) => make("li", { textContent })));
  part(".about").textContent = modelName(answer.model) + (answer.id ? `. Id ${answer.id}` : "");
  if (answer.id) offerFeedback(part(".feedback"), answer.id);
  return article;
}

// The service

async function ask(route, options = {}) {
  try {
    const token = byId("token").value.trim();
    const headers = token ? { Authorization: `Bearer ${token}` } : {};
    return await (await fetch(route, { ...options, headers })).json();
  } catch {
    return { error: { code: "unreachable", message: "The service cannot be reached." } };
  }
}

async function judge(file) {
  const request = { method: "POST", body: new FormData() };
  request.body.append("video", file);
  if (file.size < LONG_BYTES) {
    const answer = await ask("predict?timeline=true", request);
    if (answer.error?.code !== "timeout") return answer;
  }
  let job = await ask("jobs", request);
  const { id } = job;
  while (id && !job.verdict && (!job.error || job.error.code === "unreachable")) {
    await new Promise((resume) => setTimeout(resume, 1000)); // a job outlasts a restart
    job = await ask(`jobs/${id}?timeline=true`);
    byId("progress").value = job.progress ?? byId("progress").value;
  }
  return job.verdict ?? job;
}

async function review(files) {
  for (const file of files) {
    byId("status").textContent = `Examining ${file.name}…`;
    byId("progress").removeAttribute("value");
    byId("progress").hidden = false;
    const answer = { ...(await judge(file)), path: file.name };
    const video = URL.createObjectURL(file);
    byId("results").prepend(show({ answer, timeline: answer.timeline, video }));
  }
  byId("status").textContent = "";
  byId("progress").hidden = true;
}

async function connect() {
  const { error, model, keeps_videos: keeps } = await ask("model");
  const locked = error?.code === "unauthorized";
  byId("sign-in").hidden = !locked;
  byId("drop").hidden = Boolean(error);
  byId("status").textContent = locked
    ? byId("token").value && "That token is not accepted."
    : (error?.message ?? "");
  if (error) return;
  byId("model").textContent = modelName(model);
  byId("privacy").textContent = keeps
    ? "This service keeps the videos that it is given."
    : "The service deletes it afterwards, and keeps only scores and measurements.";
}

function takeUploads() {
  let queue = Promise.resolve();
  const take = (list) => {
    const files = [...list];
    queue = queue.then(() => review(files));
  };
  byId("file").onchange = ({ target }) => {
    take(target.files);
    target.value = "";
  };
  for (const kind of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(kind, (event) => {
      event.preventDefault();
      byId("drop").classList.toggle("over", kind === "dragover");
      if (kind === "drop") take(event.dataTransfer.files);
    });
  }
  byId("sign-in").onsubmit = (event) => {
    event.preventDefault();
    connect();
  };
  connect();
}

if (results) byId("results").append(...results.map(show));
else takeUploads();
