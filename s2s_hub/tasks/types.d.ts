/** The types of the browser's tasks. They mirror types.py and hooks.py. */

export interface Prediction {
  output: string;
  score?: number | null;
  confidence?: number | null;
  warnings?: string[];
  abstained?: boolean;
  cutOff?: boolean;
  unseen?: string;
  /** The source and output token ids of each segment, for `align`. */
  tokens?: { source: number[]; output: number[] }[];
}

export interface Alignment {
  inputs: string[];
  outputs: string[];
  /** A row for each of `outputs`. */
  weights: number[][];
}

export interface SearchOptions {
  num_beams?: number;
  max_new_tokens?: number;
  length_penalty?: number;
}

export interface Options extends SearchOptions {
  n_best?: number;
  min_confidence?: number;
  fallback?: string;
}

/** A task module's default export is a class that implements this, with the constructor `(files, backend)`. */
export interface Task {
  optionNames: string[];
  /** Takes one input, and returns its n-best list. */
  predict(input: any, nBest: number, options: SearchOptions): Promise<Prediction[]>;
  align(input: any, prediction: Prediction): Promise<Alignment[]>;
}

/** web.json */
export interface Manifest {
  module: string;
  has_exact_outputs: boolean;
  /** The size in bytes of each file of the model. */
  files: Record<string, number>;
  libraries: Record<string, { url: string; integrity: string; bytes: number }>;
}
