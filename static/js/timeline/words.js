// What the timeline says: on its axis, in its tooltip, and to a screen reader.

import { clock, formatter, MINUTE, thisYear as calendar } from "../times.js";
import { isTimed } from "./record.js";

export { calendar, clock };
export const fineClock = formatter({ ...MINUTE, second: "2-digit", fractionalSecondDigits: 3 });

const PLURALS = { model: "model requests", tool: "tool calls", wait: "waits for a person", error: "errors" };

export function duration(ms) {
  if (ms < 999.5) return ms ? `${Math.round(ms)}ms` : "0s";
  if (ms < 9950) return `${Math.round(ms / 100) / 10}s`;
  const seconds = Math.round(ms / 1000);
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  if (days) return `${days}d ${hours % 24}h`;
  if (hours) return `${hours}h ${minutes % 60}m`;
  if (!minutes) return `${seconds}s`;
  return seconds % 60 ? `${minutes}m ${seconds % 60}s` : `${minutes}m`;
}

export function summary({ model, tool, wait, errors }) {
  return `Model ${duration(model)}, tools ${duration(tool)}, waiting for a person ${duration(wait)}, errors ${errors}`;
}

/** A heading, and a line of detail. */
export function describe(span, record) {
  if (span.merged) {
    const details = [span.lane.name, `from ${clock.format(span.start)}`, span.outcome, "zoom in to see each"];
    return [`${span.merged.count} ${PLURALS[span.kind] ?? "messages"}`, details.filter(Boolean).join(" · ")];
  }
  const heading = {
    model: "Model request",
    tool: span.subject || "Tool call",
    wait: `${span.subject || "A tool call"} ${span.isRunning ? "waits" : "waited"} for a person`,
    error: "Error",
    prompt: "Message from a person",
    message: "Message",
    sent: `Message to ${record.laneOf(span.subject).name}`,
    received: `Reply from ${record.laneOf(span.subject).name}`,
  }[span.kind];
  const isUnfinished = span.outcome === "unfinished" || (span.isOpen && !span.isRunning);
  const length = isTimed(span) && !isUnfinished && duration(span.end - span.start) + (span.isRunning ? " so far" : "");
  const details = [span.lane.name, clock.format(span.start), length, isUnfinished ? "no end recorded" : span.outcome];
  return [heading, details.filter(Boolean).join(" · ")];
}
