// The rows of a served page. `Call` in `../served.rs` lists what can be asked.

const CALL_TIMEOUT_MS = 120_000;

/** @param {object} call */
async function ask(call) {
  const reply = await fetch("api", {
    method: "POST",
    // Under the page's own policy, some browsers would send `Origin: null`, which is refused.
    referrerPolicy: "same-origin",
    body: JSON.stringify(call),
    signal: AbortSignal.timeout(CALL_TIMEOUT_MS),
  }).catch(() => null);
  const answer = await reply?.json().catch(() => undefined);
  if (reply?.ok && answer !== undefined) return answer;
  if (answer?.error) throw new Error(`${answer.error.message}.`);
  throw new Error(
    reply?.status === 403
      ? "This page's address no longer works. Ask for the new one."
      : "The review server does not answer.",
  );
}

/** @type {Source} */
export const serverSource = {
  list: (query, find) => ask({ list: { query, find } }),
  cards: (edition, rows) => ask({ cards: { edition, rows } }),
  subjects: (query) => ask({ subjects: { query } }),
  async decide(decisions) {
    const { number, skipped, seen } = await ask({ decide: { decisions } });
    return { undo: () => ask({ undo: { number } }), skipped, seen };
  },
};
