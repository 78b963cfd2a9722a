# Goes on with the search as the account $1, if su takes the password $2.
echo "$2" | su "$1" -c 'sh /probe/search.sh'
