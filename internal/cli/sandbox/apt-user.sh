#!/bin/sh
# Unpacks Debian packages into the home, without root. Their install scripts are not run.
set -eu
if [ $# -lt 2 ] || [ "$1" != install ]; then
	echo "usage: apt-user install PACKAGE..." >&2
	exit 2
fi
shift
root=$HOME/.local/debian bin=$HOME/.local/bin
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$root" "$bin" "$work/lists/partial" "$work/archives/partial"

# The image's sources, keys and list of installed packages still apply.
fetch() { apt-get -q -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o Debug::NoLocking=1 "$@"; }
fetch update
fetch install --yes --download-only --no-install-recommends "$@"

for deb in "$work"/archives/*.deb; do
	[ -e "$deb" ] || continue
	dpkg-deb --extract "$deb" "$root"
done

# Each program gets a launcher, so that only it sees the libraries that came with it.
libraries=
for dir in usr/lib lib; do
	for found in "$root/$dir"/*-linux-* "$root/$dir"; do
		[ ! -d "$found" ] || libraries=$libraries\$HOME${found#"$HOME"}:
	done
done
for program in "$root"/usr/bin/* "$root"/bin/* "$root"/usr/sbin/* "$root"/usr/games/*; do
	launcher=$bin/${program##*/}
	[ -x "$program" ] || continue
	if [ -e "$launcher" ] && ! grep -q '^# apt-user$' "$launcher"; then
		echo "apt-user: $launcher is kept as it is; the package's program is $program" >&2
		continue
	fi
	printf '#!/bin/sh\n# apt-user\nLD_LIBRARY_PATH="%s${LD_LIBRARY_PATH:-/usr/lib}" exec "$HOME%s" "$@"\n' \
		"$libraries" "${program#"$HOME"}" >"$launcher"
	chmod +x "$launcher"
done
case :$PATH: in
*:"$bin":*) ;;
*) echo "apt-user: the programs are in $bin; add that to PATH" ;; # As where root starts the container.
esac
