# bash completion for keepwatch. It reads --help, so it always fits the installed program.
_keepwatch() {
    local typed=${COMP_WORDS[COMP_CWORD]} words=("${COMP_WORDS[@]:1:COMP_CWORD-1}") help choices
    help=$(keepwatch "${words[@]}" --help 2>/dev/null)
    if [[ $typed == -* ]]; then
        choices=$(grep -oE -- '--[a-z-]+' <<<"${help#*Options:}")
    else
        choices=$(awk -v n="$COMP_CWORD" '/^  [a-z]/ && $n ~ /^[a-z]/ { print $n }' <<<"$help")
    fi
    mapfile -t COMPREPLY < <(compgen -W "${choices//|/ }" -- "$typed" | sort -u)
}
complete -o default -F _keepwatch keepwatch
