export function duration(seconds: number): string {
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole}s`;
  const minutes = Math.floor(whole / 60);
  return minutes < 60 ? `${minutes}m ${whole % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

/** How to start this CLI again: by its name, or through npx under `npm start`. */
export const commandName = process.env.npm_command ? "npx rlvr" : "rlvr";
