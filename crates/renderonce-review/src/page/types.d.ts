// What the page is told. `../lib.rs` and `../card.rs` write these shapes.

/** A retry asks for another take after one that failed, and says nothing of a render. */
type Verdict = "approved" | "rejected" | "retry";
type Status =
  | "new"
  | "changed"
  | "again"
  | "running"
  | "in_doubt"
  | "done"
  | "failed"
  | "invalid"
  | "waiting";

interface About {
  name: string;
  target: string;
  sandbox: boolean;
  campaign: string;
  ledger: string | null;
  ledger_is_remote: boolean;
  matrix: string[];
  combinations: string[][];
}

/** How many rows each filter has. */
type Counts = Record<string, number | undefined>;

interface Summary {
  counts: Counts;
  /** The same for each combination of the matrix. */
  combinations: Counts[];
  spent: string;
  costs_unknown: number;
  asked: number;
  asked_micros: number | null;
}

/** What a page in a file holds before its rows. */
interface Head {
  about: About;
  summary: Summary;
  written_ms: number;
}

interface Media {
  kind: "image" | "poster" | "video" | "audio" | "file";
  href: string | null;
  is_remote?: boolean;
  /** From 1, where it is one of several pictures of a take. */
  number?: number;
}

interface Take {
  id: string;
  status: Status;
  is_of_other_item?: boolean;
  verdict?: Verdict | null;
  reason?: string | null;
  decided_ms?: number;
  decided_by?: string | null;
  /** The number of the picture that was picked. */
  file?: number | null;
  flags?: string[];
  /** What was sent, where that is not the row's item of today. */
  item?: unknown;
  /** The photos that it was made from, where the row has others today. */
  earlier_photos?: Media[];
  cost?: string;
  error?: string;
  files: Media[];
}

interface Card {
  row: number;
  id: string;
  product?: string;
  combination?: number;
  title: string;
  status: Status;
  error?: string;
  item: unknown;
  fingerprint?: string;
  price?: number;
  shares?: { count: number; ids: string[] };
  changes?: { member: string; old: unknown; new: unknown }[];
  uploads?: (Media & { sha256: string; name: string })[];
  /** Copies of the photos that the item names, each after its URL. */
  copies?: [string, string][];
  has_new_take?: boolean;
  /** Stands for the row's latest decision. */
  seen?: string;
  subject?: number;
  takes: Take[];
}

// What the page asks.

interface Query {
  words: string[];
  ids: string[];
  filter: string;
  combinations: number[] | null;
}

/** A line of the file that `renderonce review --import` reads. */
interface Decision {
  id: string;
  take_id: string;
  verdict: Verdict | null;
  /** `null` leaves the reason, and "" empties it. */
  reason: string | null;
  by: string | null;
  /** The card's, as it was on the screen. */
  seen: string | null;
  /** The picture that is picked, from 1. `null` leaves a pick, and 0 ends it. */
  file: number | null;
  /** Of the row's item as it was seen, so that no approval covers a later edit. */
  fingerprint?: string;
}

interface Subject {
  id: string;
  take_id: string;
  fingerprint?: string;
  seen?: string | null;
  price: number | null;
}

/** A decision that was not applied, as someone else had decided on its row. */
interface Skipped {
  id: string;
  reason: string;
}

interface Stored {
  undo(): Promise<void>;
  skipped: Skipped[];
  /** Each row's new `seen`. */
  seen: Record<string, string | null>;
}

interface List {
  about: About;
  edition: number;
  rows: number[];
  found: number | null;
}

/** Where rows come from and decisions go: the server, or the file and the browser's storage. */
interface Source {
  /** The rows that match, and which of them has the id `find`. */
  list(query: Query, find: string | null): Promise<List>;
  /** `null` if the catalog is no longer of that edition. */
  cards(edition: number, rows: number[]): Promise<{ cards: Card[]; summary: Summary } | null>;
  subjects(query: Query): Promise<Subject[]>;
  decide(decisions: Decision[]): Promise<Stored>;
}

/** Where the reviewer is. */
interface Place {
  search: string;
  filter: string;
  /** The chosen value of each name of the matrix that has one. */
  matrix: Record<string, string>;
  /** The current row's position among those that match, and its id. */
  at: number;
  id: string | null;
  isOpen: boolean;
  scroll: number;
}
