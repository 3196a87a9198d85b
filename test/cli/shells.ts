import { dirname } from "node:path";
import { KUBEDRILL, run } from "../support/programs.ts";

const env = { PATH: `${dirname(KUBEDRILL)}:${process.env.PATH}` };
// Fish puts a description after a tab.
const wordsOf = (output) => output.replaceAll(/\t.*/g, "").split(/\s+/).filter(Boolean).sort();

const BASH = `eval "$(kubedrill completion bash)"
COMP_WORDS=(kubedrill "$@"); COMP_CWORD=$#; _kubedrill kubedrill; echo "\${COMPREPLY[*]}"`;

// Zsh completes only at a terminal. The shell at this one prints what is offered, and leaves.
const ZSH = `zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell 'autoload compinit; compinit -u -D; eval "$(kubedrill completion zsh)"'
zpty -w shell 'compadd() { local -a all; builtin compadd -O all "$@"; print -rl "" OFFER:$^all }'
zpty -w shell 'leave() { print END$?; exit }; comppostfuncs=(leave); print READY$?'
zpty -r shell seen '*READY0*'
zpty -w -n shell "kubedrill $1"$'\\t'
zpty -r shell seen '*END[0-9]*'
print -r -- $seen`;

const FISH = 'kubedrill completion fish | source; complete --do-complete "kubedrill $argv[1]"';

/** By shell, a function that gives the completions of a line that follows `kubedrill`. */
export const offersOf = {
  bash: async (line) => wordsOf(await run("bash", ["-c", BASH, "bash", ...line.split(" ")], { env })),
  async zsh(line, cwd) {
    const screen = await run("zsh", ["-fc", ZSH, "zsh", line], { env, cwd });
    return [...new Set(screen.match(/(?<=^OFFER:)\S+/gm))].sort();
  },
  fish: async (line, cwd) =>
    wordsOf(await run("fish", ["--no-config", "-c", FISH, "--", line], { env, cwd })),
};
