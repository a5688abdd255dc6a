# shellcheck shell=bash
# For the scripts that run in a guest with systemd.
failures=0

# expect WHAT WANTED GOT
expect() {
    if [ "$2" = "$3" ]; then
        echo "ok: $1"
    else
        echo "FAILED: $1: wanted '$2', got '$3'"
        failures=$((failures + 1))
    fi
}

# eventually COMMAND...: an emulated guest is slow.
eventually() {
    local deadline=$((SECONDS + 240))
    until "$@"; do
        ((SECONDS < deadline)) || { echo "FAILED: never true: $*" && return 1; }
        sleep 1
    done
}

conclude() {
    echo "$failures failed"
    ((failures == 0))
}
