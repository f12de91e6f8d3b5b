# shellcheck shell=bash
# Completion for all of jitprof's commands. Options and subcommands come from their --help.

# _jitprof_offer WORDS
_jitprof_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

# _jitprof_value OPTION: fails if the option takes no value.
_jitprof_value() {
    local usage pattern=$'\n'"  (-., )?$1(, --[a-z-]+)?=([A-Z]+)"
    usage=$("${command[@]}" --help 2>/dev/null)
    [[ $usage =~ $pattern ]] || return
    case $1=${BASH_REMATCH[3]} in
    --pid=*) _pids ;;
    --comm=*) _pnames -s ;;
    *=DIR) _filedir -d ;;
    *=FILE | *=PATH | *=BASELINE) _filedir ;;
    # An option with a fixed set of values lists them when it is given another.
    --by=* | --format=* | --native=*)
        _jitprof_offer "$("${command[@]}" "$1=?" 2>&1 | sed -n 's/.* one of \(.*\), not .*/\1/p' | tr -d ,)"
        ;;
    esac
}

_jitprof() {
    local cur prev words cword split i
    _init_completion -s || return
    local command=("${words[0]}")

    case ${words[0]##*/} in
    jitprof-run)
        for ((i = 1; i < cword; i++)); do
            [[ ${words[i]} != -- ]] || { _command_offset $((i + 1)) && return; }
        done
        ;;
    jitprof-ctl)
        if ((cword > 1)); then
            command+=("${words[1]}")
        elif [[ $cur != -* ]]; then
            _jitprof_offer "$("${command[@]}" --help | sed -n '/^Commands:$/,/^$/s/^  \([a-z]*\).*/\1/p')"
            return
        fi
        ;;
    esac

    if [[ $prev =~ ^-[A-Za-z-]+$ ]] && _jitprof_value "$prev" || [[ $split == true ]]; then
        return
    elif [[ $cur == -* ]]; then
        _jitprof_offer "$("${command[@]}" --help 2>/dev/null | _parse_help -)"
        [[ ${COMPREPLY-} != *= ]] || compopt -o nospace
        return
    fi
    case ${command[0]##*/}${command[1]+ ${command[1]}} in
    jitprof-attach | "jitprof-ctl detach" | "jitprof-ctl stack" | "jitprof-ctl heap") _pids ;;
    "jitprof-ctl set") ((cword > 2)) || _jitprof_offer "frequency depth store-size" ;;
    jitprof-run) _jitprof_offer -- ;;
    *) _filedir ;;
    esac
}

complete -F _jitprof jitprofd jitprof-{annotate,attach,ctl,push,report,run,top}
