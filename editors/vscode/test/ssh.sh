#!/bin/sh
# Stands in for ssh: the other machine is this one, and the file `cut` in the home folder cuts the link.
is_linked() { [ -d "$HOME" ] && [ ! -e "$HOME/cut" ]; }
is_linked || { echo "Network is unreachable" >&2; exit 255; }
for word; do
  [ "$last" = -S ] && control=$word
  last=$word
done
case " $* " in
  *" -G "* | *" -O "*) exit ;;
  *" -N "*) touch "$control"; while is_linked; do sleep 0.2; done; exit 255 ;;
esac
(while kill -0 $$; do is_linked || kill $$; sleep 0.2; done) </dev/null >/dev/null 2>&1 &
while [ "$1" != machine ]; do shift; done
shift
exec "$@"
