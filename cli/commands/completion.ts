import { Argument, type Command } from "commander";
import { examples } from "../context.ts";
import { print } from "../terminal.ts";

const BASH = `_kubedrill() {
  local IFS=$'\\n'
  COMPREPLY=($("$1" __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _kubedrill kubedrill`;

const SCRIPTS = {
  bash: BASH,
  zsh: `_kubedrill() {
  local -a found=(\${(f)"$($words[1] __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _kubedrill kubedrill`,
  fish: `function __kubedrill_offers
  set -l words (commandline -opc)
  set -l partial (commandline -ct | string collect -a)
  set -l found ($words[1] __complete -- $words[2..] $partial 2>/dev/null)
  if set -q found[1]; printf '%s\\n' $found; else; __fish_complete_path $partial; end
end
complete -c kubedrill -f -a '(__kubedrill_offers)'`,
};

/** The completions of the last word. With none, the shell completes a file name. */
function completionsOf(program: Command, words: readonly string[]): string[] {
  const partial = words.at(-1) ?? "";
  let command = program;
  let position = 0;
  let options = [...program.options];
  let choices: readonly string[] | undefined;
  for (const word of words.slice(0, -1)) {
    const option = options.find(({ long, short }) => word === long || word === short);
    const inner = command.commands.find((each) => each.name() === word);
    if (choices) choices = undefined;
    else if (option) choices = option.required ? (option.argChoices ?? []) : undefined;
    else if (inner) {
      command = inner;
      options = [...inner.options, ...options];
    } else position++;
  }
  const commands = command.commands.map((each) => each.name()).filter((name) => !name.startsWith("__"));
  const candidates = partial.startsWith("-")
    ? [...options.flatMap(({ long }) => long ?? []), "--help"]
    : [...commands, ...(command.registeredArguments[position]?.argChoices ?? [])];
  return (choices ?? candidates).filter((word) => word.startsWith(partial));
}

export function addCompletion(program: Command): void {
  program
    .command("completion")
    .description("print a script that completes commands and flags in your shell")
    .addArgument(new Argument("<shell>").choices(Object.keys(SCRIPTS)))
    .addHelpText(
      "after",
      examples(
        "completion bash >> ~/.bashrc",
        "completion zsh >> ~/.zshrc    # after compinit",
        "completion fish > ~/.config/fish/completions/kubedrill.fish",
      ),
    )
    .action((shell: keyof typeof SCRIPTS) => print(SCRIPTS[shell]));
  program
    .command("__complete", { hidden: true })
    .argument("[words...]")
    .action((words: string[]) => completionsOf(program, words).forEach((word) => print(word)));
}
