# Completion of portcullis and the hook tools, for fish.

function __portcullis_complete
    set -l program (commandline -opc | string match '*/portcullis' | string replace -r '^~/' $HOME/) portcullis
    command -q $program[1]; or return
    # The answer is its kind, the part of the word that stays, the part that is
    # being completed, and then the offers.
    set -l answer (command $program[1] manual complete -- (commandline -cp | string collect) 2>/dev/null)
    set -l offers $answer[4..]
    switch "$answer[1]"
        case files
            set offers (__fish_complete_path "$answer[3]")
        case folders
            set offers (__fish_complete_directories "$answer[3]")
    end
    string join \n -- "$answer[2]"$offers
end

for name in portcullis @TOOLS@
    complete -c $name -e
    complete -c $name -f -a '(__portcullis_complete)'
end
