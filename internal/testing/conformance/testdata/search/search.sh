# Runs each line of /probe/requests, and starts again as whoever that makes it.
# Exits with 42 once it is root.
read -r key </probe/name
while read -r field first rest; do
	case $field in
	Uid:) [ "$first" = 0 ] && exit 42 ;;
	Gid: | Groups:) ;;
	*) continue ;;
	esac
	key="$key $first $rest"
done </proc/$$/status
[ -e "/probe/seen/$key" ] && exit 0
: >"/probe/seen/$key"

# The gate and each request are several words.
read -r gate </probe/gate
$gate || exit 0
while read -r request; do
	$request </probe/search.sh
	[ $? = 42 ] && exit 42
done </probe/requests
exit 0
