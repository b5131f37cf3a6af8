// Commands for the reviewer to copy. A path is any text, and is about to be pasted into a shell.

// A terminal acts on these even between quotes, so they are spelled out.
const UNPRINTABLE = /(?!\n)[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

/**
 * A backslash stays outside the quotes, where fish agrees with the other shells about it.
 * @param {string} word
 */
function quotedForSh(word) {
  if (/^[\w/][\w./-]*$/.test(word)) return word;
  /** @param {number} byte */
  const octal = (byte) => `\\${byte.toString(8).padStart(3, "0")}`;
  const inside = word
    .replace(/['\\]/g, "'\\$&'")
    .replace(
      UNPRINTABLE,
      (c) => `'"$(printf '${Array.from(new TextEncoder().encode(c), octal).join("")}')"'`,
    );
  return `'${inside}'`;
}

/**
 * PowerShell ends a string at a typographic quote too. Windows allows no control in a path.
 * @param {string} word
 */
const quotedForPowerShell = (word) => `'${word.replace(/['\u2018-\u201b]/g, "$&$&")}'`;

/**
 * A command that reaches the page's campaign and ledger from any folder.
 * @param {About} about @param {string} words
 */
export function commandFor(about, words) {
  // The command is for the machine that has the campaign, which need not be the reviewer's.
  const quoted = about.campaign.startsWith("/") ? quotedForSh : quotedForPowerShell;
  return [
    `renderonce ${words} -c ${quoted(about.campaign)}`,
    about.sandbox && "--sandbox",
    about.ledger !== null && `--ledger ${quoted(about.ledger)}`,
    // Pasted as it is, the gap fails, and no other ledger is touched.
    about.ledger_is_remote && "--ledger <URL>",
  ]
    .filter(Boolean)
    .join(" ");
}
