// What Python sends (views/overview.py, views/answers.py, views/arrays.py), and the viewer's own state.

type Child = Node | string | number | false | null | undefined | Child[];
type Props = Record<string, string | number | boolean | null | undefined | ((event: any) => void)>;

type Mark = "input" | "unchanged" | "right" | "wrong" | "failed" | "not run";
/** JSON has no NaN or infinity, so Python sends those as text that `Number` reads. */
type Real = number | string;

interface StageRow {
  name: string;
  /** The pass with its anchor and options, as in a pipeline. */
  pass: string;
  symbol: string | null;
  holder: string | null;
  phase: string;
  mark: Mark;
  detail: string;
  changed: boolean;
  seconds: number | null;
  error: Real | null;
  /** The stage whose text this one shows: itself, an earlier one if unchanged, null if it has no IR. */
  text: number | null;
  /** The stage whose run stands for this one. */
  ran: number | null;
  diagnostics: number;
}

interface Place {
  role: string;
  stage: number;
  op: number;
  name: string;
  line: number | null;
  source: string | null;
  /** Such as "blocks.1 (model.py:6)", and that line if it is at hand. */
  origin: string | null;
  code: string;
  inferred: boolean;
}

interface LayerError {
  origin: string;
  code: string;
  /** A text for NaN and infinity. */
  error: number | string;
  op: number;
  line: number | null;
  grows: boolean;
}

interface Shapes {
  stage: number;
  checks: {
    subject: string;
    expected: string[];
    actual: string[];
    wrong: number[];
    because: string;
    atLeast: boolean;
  }[];
  operands: { name: string; type: string; definedBy: string; line: number | null; change: string }[];
}

interface Finding {
  verdict: string;
  summary: string;
  culprit: number | null;
  suspects: number[];
  places: Place[];
  evidence: string[];
  unchecked: string[];
  nextStep: string;
  shapes: Shapes | null;
}

interface PassRow {
  name: string;
  options: string;
  kind: "native" | "python" | "transform" | "edit";
}

interface RunRow {
  /** What answers are asked by. A run gets another when it finishes. */
  id: number;
  /** What the user knows it by. */
  number: number;
  /** With its case, variation and toolchain; and in short, for a list. */
  name: string;
  label: string;
  state: "working" | "finished" | "stopped" | "error";
  remark: string;
  /** The toolchain that its bundle was made with, while the user has yet to choose one. */
  wants: string | null;
}

/** A file that the kernel holds ready. */
interface Offer {
  id: string;
  name: string;
  size: number;
}

interface Overview {
  run: number;
  /** Only where a kernel has runs. */
  name?: RunRow;
  /** Null while the work goes on, or if it was stopped. */
  finding: Finding | null;
  stages: StageRow[];
  /** Only if the pipeline can be run again, as that of a log cannot. */
  passes?: PassRow[] | null;
  /** How many passes the pipeline has, whether they ran or not. */
  planned: number;
  notes: { topic: string; text: string; stage: number | null; detail: string }[];
  about: [string, string][];
  /** Like `about`, but text for a terminal. */
  commands: [string, string][];
  /** Files that a report carries. */
  files?: string[];
  /** Whether the input's locations name layers or lines of another program. */
  layers: boolean;
  pageSize: number;
}

interface Diagnostic {
  severity: string;
  message: string;
  /** The stage whose text holds `line`. */
  text: number | null;
  line: number | null;
  position: string | null;
  notes: Diagnostic[];
}

interface StageDetail {
  diagnostics: Diagnostic[];
  stderr: string;
  statistics: [string, number][];
  run: { outcome: string; printed: string } | null;
}

interface Summary {
  text: string;
  dialects: Record<string, number>;
}

interface DiffAnswer {
  /** Four numbers a run: kind, first left line, first right line, count. Line 0 is an absent side. */
  runs: Int32Array;
  notice: string;
  summary?: string;
}

/** By line number: the changed stretches as start, end, start, ..., and what changed in words. */
type MarksPage = Record<number, { spans: number[]; note: string }>;

interface FunctionRange {
  name: string;
  group: string;
  first: number;
  last: number;
}

/** By op id. `first` is 0 for an op that the text hides. */
interface OpTable {
  names: string[];
  name: Int32Array;
  first: Int32Array;
  last: Int32Array;
}

/** Op `before[i]` of stage `previous` became op `after[i]`. Flags: 1 inferred, 2 the pass touched it. */
interface Links {
  previous: number;
  before: Int32Array;
  after: Int32Array;
  flags: Uint8Array;
}

interface ArrayInfo {
  name: string;
  dtype: string;
  shape: number[];
  compared: boolean;
  /** The titles of `expected` and `actual`. */
  sides: [string, string];
  /** The title of an array that stands alone, if it is not a value. */
  label?: string;
  /** In a sentence or two: how many elements differ, NaNs, infinities. */
  facts: string;
  low: number;
  high: number;
  /** The largest finite difference. */
  spread: number;
  worst: { index: number[]; expected: string; actual: string; difference: string }[];
}

type Numbers = Float32Array | Float64Array | BigInt64Array | BigUint64Array;

/** A dense part of an array. Complex elements take two numbers each. */
interface Block {
  origin: number[];
  extent: number[];
  complex: boolean;
  actual: Numbers;
  expected: Numbers | null;
  /** 1 for each element that nothing has defined. */
  undefined: Uint8Array | null;
  expectedUndefined: Uint8Array | null;
}

interface OpPlace extends OpRef {
  name: string;
  line: number | null;
}

interface OpValue {
  /** The op that was asked for, and the one whose value this is: the same, or the nearest round it that has one. */
  asked: OpPlace;
  op: OpPlace;
  around: OpPlace | null;
  /** What stands for `op` in the stage before. */
  before: OpPlace | null;
  arrays: ArrayInfo[];
}

interface Picture {
  svg: string;
  dot: string;
  folded: number[];
  /** Whether only the neighbourhood of an op is drawn. */
  partial: boolean;
  notice: string;
}

interface Source {
  /** Whether a kernel answers. If not, only what the report holds can be asked for. */
  live: boolean;
  ask(kind: string, args: unknown[], bytes?: ArrayBuffer): Promise<any>;
}

interface Session {
  runs: RunRow[];
  current: number | null;
  revision: number;
  progress: { text: string; done: number; total: number | null } | null;
}

interface Side {
  run: number;
  stage: number;
}
interface OpRef {
  stage: number;
  op: number;
}
/** A line of the text of stage `stage`. */
interface LineRef {
  stage: number;
  line: number;
}

interface State {
  session: Session;
  overview: Overview | null;
  stage: number;
  /** What the stage is compared with. Null: the stage before it. */
  base: Side | null;
  op: OpRef | null;
  line: LineRef | null;
  tab: string;
  /** The op whose value the numbers show, in place of the stage's outputs. */
  value: OpRef | null;
  /** The only stages to list, and why. */
  only: { label: string; stages: number[] } | null;
  /** Whether the form for a new case is open. */
  setup: boolean;
  /** Why the user's last request failed. */
  complaint: string;
  /** Whether the kernel has stopped answering. */
  silent: boolean;
}

interface CellOutputs {
  length: number;
  get(index: number): { type: string; data: Record<string, unknown>; metadata: object };
  set(index: number, output: object): void;
}

/** The part of anywidget's model that is used here. */
interface WidgetModel {
  get(name: string): any;
  set(name: string, value: unknown): void;
  save_changes(): void;
  on(event: string, callback: (...args: any[]) => void): void;
  off(event: string, callback: (...args: any[]) => void): void;
  send(content: unknown, callbacks?: unknown, buffers?: ArrayBuffer[]): void;
  /** In JupyterLab and Notebook 7, it leads to the notebook. */
  widget_manager?: { context?: { model?: { cells?: Iterable<{ outputs?: CellOutputs }> } } };
}
