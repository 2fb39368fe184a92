# Usage: zsh -f complete.zsh FOLDER LINE
# Prints what zsh offers at the end of LINE, with FOLDER on fpath. Completion runs only in a terminal, so this makes one.
zmodload zsh/zpty
cat >setup.zsh <<SETUP
fpath=($1 \$fpath)
autoload compinit && compinit -u
SETUP
cat >>setup.zsh <<'SETUP'
compadd() {
  local -a matches
  if [[ ${@[1,(i)(-|--)]} != *-(O|A|D)\ * ]]; then
    builtin compadd -O matches "$@"
    print -l -- $matches >>offered
  fi
  builtin compadd "$@"
}
finish() { zle complete-word; exit }
zle -N finish
bindkey '^I' finish
print READY
SETUP
: >offered
zpty terminal zsh -f -i
zpty -w terminal 'source setup.zsh'
zpty -r terminal printed '*READY*'
zpty -w -n terminal "$2"$'\t'
zpty -r terminal >/dev/null
cat offered
