// The commands for the ticked rows. An id is any text, and is about to be pasted into a shell.

const VERBS = new Map([
  ["done", "redo"],
  ["failed", "retry"],
]);

// A terminal acts on these even between quotes, so they are spelled out.
const UNPRINTABLE = String.raw`[\0-\t\v-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]`;

const QUOTE = {
  // A backslash stays outside the quotes, where fish agrees with the other shells about it.
  sh(word) {
    if (/^\w[\w./-]*$/.test(word)) return word;
    const octal = (byte) => `\\${byte.toString(8).padStart(3, "0")}`;
    const spelled = (c) => Array.from(new TextEncoder().encode(c), octal).join("");
    const inside = word
      .replace(/['\\]/g, "'\\$&'")
      .replace(new RegExp(UNPRINTABLE, "g"), (c) => `'"$(printf '${spelled(c)}')"'`);
    return `'${inside}'`;
  },
  // PowerShell ends a string at a typographic quote too.
  powershell(word) {
    if (/^[A-Za-z][\w./-]*$/.test(word)) return word;
    const inside = word.replace(/['\u2018-\u201b]/g, "$&$&");
    const spelled = inside.replace(
      new RegExp(`${UNPRINTABLE}|\n`, "g"),
      (c) => `'+[char]${c.charCodeAt(0)}+'`,
    );
    return spelled === inside ? `'${inside}'` : `('${spelled}')`;
  },
};

function commands(about, rows, shell) {
  const quote = QUOTE[shell];
  const flags = [
    ...(about.sandbox ? ["--sandbox"] : []),
    ...(about.file ? ["-c", quote(about.file)] : []),
  ];
  return [...VERBS]
    .map(([status, verb]) => [verb, rows.filter((row) => row.status === status)])
    .filter(([, chosen]) => chosen.length > 0)
    .map(([verb, chosen]) =>
      ["renderonce", verb, ...flags, "--", ...chosen.map((row) => quote(row.id))].join(" "),
    );
}

