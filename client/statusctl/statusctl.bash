# shellcheck shell=bash
# Completion for statusctl. Commands and options are read from its help.

_statusctl() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local command=${COMP_WORDS[1]} words=
    if ((COMP_CWORD == 1)); then
        words=$("$1" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')
    elif [[ $previous == --state || $previous == -t ]]; then
        words="pending running suspended completed cancelled failed timeout node_fail preempted
            boot_fail deadline out_of_memory"
    elif [[ $previous == --user || $previous == -u ]]; then
        mapfile -t COMPREPLY < <(compgen -u -- "$current")
        return
    elif [[ $previous == --format ]]; then
        words="table snakemake"
    elif [[ $current == -* ]]; then
        words=$("$1" "$command" --help 2>/dev/null | sed -n 's/^  .\{4\}\(--[a-z-]*\).*/\1/p')
    elif [[ $command =~ ^(get|watch|wait|why)$ ]]; then
        words=$("$1" list --me --fields id --no-header --timeout 1 2>/dev/null | sed 's/_\[.*//')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -F _statusctl statusctl
