// What to do about each way in which bubblewrap fails to start.
import { InputError } from "../../base/errors.js";

const CURES: [symptom: RegExp, cure: string][] = [
  [
    /mount proc|\/proc\/sys\//,
    "The container masks parts of /proc that it needs. Start it with " +
      "--security-opt systempaths=unconfined (Docker), --security-opt unmask=ALL (Podman) or procMount: Unmasked (Kubernetes).",
  ],
  [
    /[ug]id map|RTM_NEW/,
    "AppArmor is the likely cause: Ubuntu 24.04 restricts user namespaces. Allow them for bubblewrap with: " +
      "echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' | " +
      "sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap. " +
      "Or for all programs: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0.",
  ],
  [
    /namespace|make \/ slave|pivot_root/,
    "It needs user namespaces. Start a container with --security-opt seccomp=unconfined " +
      "--security-opt apparmor=unconfined. On a host, run: sudo sysctl user.max_user_namespaces=15000, " +
      "and on Debian also kernel.unprivileged_userns_clone=1.",
  ],
];
const INSTALL = "Get bubblewrap 0.6 or later (sudo apt install bubblewrap util-linux).";

export function noSandbox(cause: string): InputError {
  const cure = CURES.find(([symptom]) => symptom.test(cause))?.[1] ?? INSTALL;
  return new InputError(
    `There is no sandbox: ${cause}. ${cure} On a disposable machine, the option "sandbox: none" runs code without one.`,
  );
}
