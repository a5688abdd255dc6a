#!/usr/bin/env bash
# In a guest with systemd: the packaged unit, set up as docs/install.md says.
# usage: service.sh PACKAGE.deb
set -euo pipefail
# shellcheck source=tests/soak/checks.sh
. "$(dirname "$0")/checks.sh"
trap 'journalctl -u systoll --no-pager | tail -n 20' ERR

dpkg --fsys-tarfile "$1" | tar -x --keep-directory-symlink -C /
install -d -m 1777 /run/textfiles
echo 'OPTIONS="--history /var/lib/systoll --keep 1G --by unit --listen 127.0.0.1:9714 --textfile /run/textfiles/systoll.prom"' >/etc/default/systoll
mkdir -p /etc/systemd/system/systoll.service.d
printf '[Service]\nReadWritePaths=/run/textfiles\n' >/etc/systemd/system/systoll.service.d/textfile.conf
systemctl daemon-reload
systemd-run --quiet --unit ticker sh -c 'while sleep 0.2; do :; done'

serves_ticker() {
    curl -sf --noproxy '*' http://127.0.0.1:9714/metrics -o /tmp/metrics && grep -q 'unit="ticker.service"' /tmp/metrics
}

for action in start restart; do
    systemctl "$action" systoll
    eventually serves_ticker
    echo "ok: metrics after $action"
    sleep 3
done
expect 'a textfile that node_exporter can read' 644 "$(stat -c %a /run/textfiles/systoll.prom)"
grep -q 'unit="ticker.service"' /run/textfiles/systoll.prom
systemctl stop systoll
expect 'a clean stop' 'success 0 0' "$(for each in Result ExecMainStatus NRestarts; do
    systemctl show systoll --value -p "$each"
done | xargs)"
expect 'nothing left running' '' "$(pgrep systoll || true)"
expect 'both runs in the history' '[["not recording"],["ticker.service"]]' \
    "$(systoll report /var/lib/systoll --unit ticker --json | jq -c '[[.span.gaps[].cause], ([.programs[].unit] | unique)]')"
conclude
