#!/bin/bash
# hosts.sh PYTHON ARGUMENT...: run Python on a "laptop" that reaches a head and a worker by SSH, and nothing else.
# Each has its own network, processes and home; all of it ends with the command. `ray up` and `ray down` kill Ray
# processes by name, so this is the only safe place for them. Needs root, iproute2, openssh-server and rsync.
set -euo pipefail

# The script runs itself again inside the namespaces. In a container, its first run may be process 1 too.
if [ $$ != 1 ] || [ -z "${SCRATCH-}" ]; then
    for program in ip ssh rsync /usr/sbin/sshd; do
        command -v $program > /dev/null || { echo "$program is missing: install iproute2, openssh-server and rsync" >&2; exit 1; }
    done
    SCRATCH=$(mktemp -d)
    export SCRATCH
    unshare --net --pid --uts --mount --fork --mount-proc --kill-child bash "$0" "$@" \
        || { echo "Failed. The three hosts' files, with Ray's logs, are in $SCRATCH" >&2; exit 1; }
    exec rm -rf "$SCRATCH"
fi

python=$(realpath --no-symlinks "$1")
shift
mount -t tmpfs tmpfs /run
mkdir /run/sshd /run/host
ssh-keygen -q -t ed25519 -N '' -f /run/key
printf '127.0.0.1 localhost\n192.0.2.1 laptop\n192.0.2.10 head\n192.0.2.11 worker\n' > /run/hosts
echo 'hosts: files' > /run/nsswitch.conf
sed -E 's|^(root:([^:]*:){4}).*|\1/run/host/home:/bin/bash|' /etc/passwd > /run/passwd
for file in hosts nsswitch.conf passwd; do mount --bind /run/$file /etc/$file; done
cat > /run/environment <<END
export HOME=/run/host/home TMPDIR=/run/host/tmp PATH=$(dirname "$python"):/usr/sbin:/usr/bin:/bin LANG=C.UTF-8
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
export PIP_NO_INDEX=1 PIP_NO_BUILD_ISOLATION=0 # pip reads this 0 as "no isolation"
export MLFLOW_DISABLE_TELEMETRY=true AWS_EC2_METADATA_DISABLED=true
END
cat > /run/sshd_config <<END
HostKey /run/key
AuthorizedKeysFile /run/key.pub
PasswordAuthentication no
StrictModes no
PidFile none
END

ip link set lo up
ip link add lan type bridge
ip link set lan up

# Joins a network namespace to the bridge. Only the cable's end in the namespace has an address.
plug() {
    ip netns add "$1"
    ip link add "$1" type veth peer name eth0 netns "$1"
    ip link set "$1" master lan up
    ip -n "$1" address add "$2/24" dev eth0
    ip -n "$1" link set eth0 up
    ip -n "$1" link set lo up
    mkdir -p "$SCRATCH/$1"/{home,tmp}
    echo '. /run/environment' > "$SCRATCH/$1/home/.bashrc"
}

on() {
    nsenter --net="/run/netns/$1" unshare --pid --uts --mount --fork --mount-proc --kill-child env -i bash -ec \
        '. /run/environment; hostname "$2"; mount --bind "$1/$2" /run/host; shift 2; "$@" & wait $!' - "$SCRATCH" "$@"
}

plug laptop 192.0.2.1
plug head 192.0.2.10
plug worker 192.0.2.11
for host in head worker; do
    on $host /usr/sbin/sshd -D -f /run/sshd_config -E /run/host/sshd.log &
done
on laptop "$python" "$@"
