# fish completion for keepwatch. It reads --help, so it always fits the installed program.
function __keepwatch_choices
    set -l words (commandline -opc)
    set -l help (keepwatch $words[2..] --help 2>/dev/null)
    if string match -q -- '-*' (commandline -ct)
        string match -r -- '^  --.*' $help | string match -ar -- '--[a-z-]+'
    else
        printf '%s\n' $help | awk -v n=(count $words) '/^  [a-z]/ && $n ~ /^[a-z]/ { print $n }' |
            string split '|'
    end
end

complete -c keepwatch -f -n '__keepwatch_choices | string length -q' -a '(__keepwatch_choices)'
