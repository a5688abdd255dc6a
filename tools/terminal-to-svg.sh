#!/usr/bin/env bash
# Draws the output of `tmux capture-pane -e` as SVG. Each character is taken to be one column wide.
# usage: terminal-to-svg.sh WIDTH HEIGHT <capture >picture.svg
set -euo pipefail
shopt -u patsub_replacement 2>/dev/null || true
palette=('#14161b' '#f0626b' '#7ec26e' '#e5c07b' '#5f9ff0' '#c678dd' '#56b6c2' '#d7dae0')
ink=7 paper=0 weight=normal reverse='' row=0
escape=$'\e'

set_attributes() {
    local code
    for code in ${1//;/ }; do
        case $code in
        0) ink=7 paper=0 weight=normal reverse='' ;;
        1) weight=bold ;;
        7) reverse=yes ;;
        39) ink=7 ;;
        49) paper=0 ;;
        3[0-7]) ink=${code#3} ;;
        4[0-7]) paper=${code#4} ;;
        esac
    done
}

# draw COLUMN TEXT
draw() {
    local text=${2//&/&amp;} x=$((8 + $1 * 9)) y=$((8 + row * 19)) width=$((${#2} * 9)) front=$ink back=$paper
    [ -z "$reverse" ] || front=$paper back=$ink
    ((back == 0)) || echo "<rect x='$x' y='$y' width='$width' height='19' fill='${palette[back]}'/>"
    [[ $text == *[![:space:]]* ]] || return 0
    text=${text// /$'\u00a0'}
    echo "<text x='$x' y='$((y + 14))' textLength='$width' fill='${palette[front]}'" \
        "font-weight='$weight'>${text//</&lt;}</text>"
}

echo "<svg xmlns='http://www.w3.org/2000/svg' width='$(($1 * 9 + 16))' height='$(($2 * 19 + 16))'" \
    "font-family='DejaVu Sans Mono, Menlo, Consolas, monospace' font-size='15' >"
echo "<rect width='100%' height='100%' rx='6' fill='${palette[0]}'/>"
while IFS= read -r line; do
    column=0
    while [ -n "$line" ]; do
        if [[ $line =~ ^$escape\[([0-9\;]*)m ]]; then
            line=${line#"${BASH_REMATCH[0]}"}
            set_attributes "${BASH_REMATCH[1]:-0}"
            continue
        fi
        text=${line%%"$escape"*}
        [ -n "$text" ] || break
        draw "$column" "$text"
        column=$((column + ${#text})) line=${line#"$text"}
    done
    row=$((row + 1))
done
echo "</svg>"
