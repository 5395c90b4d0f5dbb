/** How a long job reports to whoever called it. */
export interface Reporter {
  /** What is happening now. Messages with `transient` are many, and each replaces the one before. */
  onProgress?: (message: string, options: { transient: boolean }) => void;
  onWarning?: (message: string) => void;
  signal?: AbortSignal;
}

/** The hub's callbacks, in a reporter's terms. */
export function downloadEvents({ onProgress, signal }: Reporter): {
  onProgress(progress: { file: string; received: number; total: number | undefined }): void;
  onWait(message: string): void;
  signal?: AbortSignal;
} {
  const megabytes = (bytes: number): string => (bytes / 1e6).toFixed(0);
  return {
    onProgress: ({ file, received, total }) => {
      const size = total ? `${megabytes(received)} of ${megabytes(total)}` : megabytes(received);
      onProgress?.(`Downloading ${file}: ${size} MB`, { transient: true });
    },
    onWait: (message) => onProgress?.(message, { transient: false }),
    signal,
  };
}

/** The callbacks for reading rows, which may have to be downloaded and may be doubtful. */
export function readingEvents(
  reporter: Reporter,
): ReturnType<typeof downloadEvents> & Pick<Reporter, "onWarning"> {
  return { ...downloadEvents(reporter), onWarning: reporter.onWarning };
}

/** Reports progress in lines that stay on the screen. */
export function announcer({ onProgress }: Reporter): (message: string) => void {
  return (message) => onProgress?.(message, { transient: false });
}

/** A reporter whose warnings are also listed, for the result. */
export function keepingWarnings(given: Reporter): { reporter: Reporter; warnings: string[] } {
  const warnings: string[] = [];
  const onWarning = (message: string): void => {
    warnings.push(message);
    given.onWarning?.(message);
  };
  return { reporter: { ...given, onWarning }, warnings };
}

/** A function to call as each of `total` things is done. */
export function progressCounter({ onProgress }: Reporter, label: string, total: number): () => void {
  let done = 0;
  return () => onProgress?.(`${label}: ${++done} of ${total}`, { transient: true });
}
