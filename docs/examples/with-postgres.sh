#!/bin/sh
# Runs a command with a new, empty PostgreSQL: sh with-postgres.sh pytest
set -eu

PATH="$(pg_config --bindir):$PATH"
data="$TMPDIR/postgres"

# PostgreSQL refuses to run as root. In a user namespace of its own, root counts as nobody.
server() {
  if [ "$(id -u)" = 0 ]; then unshare --user "$@"; else "$@"; fi
}

export PGHOST=127.0.0.1 PGPORT="${PGPORT:-5432}" PGUSER=postgres PGDATABASE=postgres
export DATABASE_URL="postgresql://postgres@127.0.0.1:$PGPORT/postgres"

server initdb --pgdata "$data" --username postgres --auth trust --encoding UTF8 --no-locale \
  --no-sync > /dev/null
trap 'server pg_ctl stop --pgdata "$data" --mode immediate --silent; rm -rf "$data"' EXIT
server pg_ctl start --pgdata "$data" --log "$data/log" --wait --silent \
  --options "-c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off" \
  || { cat "$data/log"; exit 1; }

"$@"
