#!/bin/bash
# Measures, on this machine's GPU, what the first pick of `explore` loses against the fastest schedule of our mma GEMM
# and our mma attention, on ten shapes each. It fails if either mean is over 5%. On Hopper it also holds our wgmma
# attention to 3%.
#
# Usage: bench/first_pick.sh PROGRAM [--full] [FOLDER]
#
# The first pick always comes from the whole design space. Every attention schedule is measured. The GEMM has 77,000,
# which takes a quarter of an hour and needs --full. Otherwise it is held against the ten leaders and against every
# tile, stage count and warp count at a group_m of 8, with 1, 2, 4 and 8 splits where tiles are few.
# FOLDER keeps the tables of times, and the database.
set -euo pipefail

program=${1:?usage: first_pick.sh PROGRAM [--full] [FOLDER]}
shift
grid=(--group-m 8)
whole=(--splits 1)
split=(--splits "1,2,4,8")
if [[ ${1:-} == --full ]]; then
  grid=() whole=() split=()
  shift
fi

# The database commits after every case, so it is best kept in memory.
work=$(mktemp -d -p /dev/shm 2>/dev/null || mktemp -d)
keep=${1:-}
trap '[[ -z $keep ]] || { mkdir -p "$keep" && cp "$work"/* "$keep"; }; rm -rf "$work"' EXIT

cat >"$work/large.in" <<'END'
label,m,n,k
square,2048,2048,2048
short-k,4096,4096,512
prefill,512,14336,2048
ragged,3000,2496,1280
tall,16384,768,768
wave-edge,1536,3072,2048
small,1024,1024,1024
END
cat >"$work/thin.in" <<'END'
label,m,n,k
decode,32,4096,4096
batch,256,4096,4096
deep,512,512,8192
END
cat >"$work/attention.in" <<'END'
label,batch,heads,kv_heads,seq_q,seq_kv,head_dim,causal,window
bert,16,12,12,512,512,64,0,0
vision,32,12,12,197,197,64,0,0
gpt2,8,12,12,1024,1024,64,1,0
long-64,1,16,16,4096,4096,64,1,0
dense-128,2,16,16,1024,1024,128,0,0
llama,1,32,8,2048,2048,128,1,0
window,1,16,4,4096,4096,128,1,512
chunk,2,32,8,256,2048,128,1,0
decode-batch,64,32,8,1,1024,128,0,0
decode-long,4,32,8,1,8192,128,0,0
END

# measure OUTPUT KERNEL SHAPES OPTIONS...
measure() {
  local start=$SECONDS
  "$program" explore --measure --impl "$impl" --kernel "$2" --cases "$work/$3.in" "${@:4}" --format csv \
    --db "$work/first_pick.db" >"$work/$1.csv"
  echo "$1: $(($(wc -l <"$work/$1.csv") - 1)) schedules in $((SECONDS - start)) s" >&2
}

# summarise NAME PICKS OTHERS...: the first pick of each shape is its first row in PICKS.
summarise() {
  awk -F, -v name="$1" -v limit="$limit" '
    FNR == 1 { for (i = 1; i <= NF; ++i) column[$i] = i; next }
    $column["error"] != "" { ++failed; if ($column["rank"] == 1 && NR == FNR) lost = 1; next }
    {
      shape = $column["label"]; time = $column["measured_us"] + 0; ++count[shape]
      if (!(shape in first)) { first[shape] = time; best[shape] = time; shapes[++n] = shape }
      if (time < best[shape]) best[shape] = time
    }
    END {
      for (i = 1; i <= n; ++i) {
        shape = shapes[i]; loss = 100 * (first[shape] / best[shape] - 1); sum += loss
        printf "  %-13s first pick %8.2f us, fastest of %4d %8.2f us, loss %5.1f%%\n", shape, first[shape],
               count[shape], best[shape], loss
      }
      if (n == 0 || lost) { print name ": a first pick could not be measured"; exit 1 }
      printf "%s: mean loss %.2f%% over %d shapes; %d schedules failed\n", name, sum / n, n, failed
      exit sum / n > limit
    }' "${@:2}"
}

cat "$work/large.in" <(tail -n +2 "$work/thin.in") >"$work/gemm.in"
status=0 impl=mma limit=5
measure gemm_picks gemm gemm --top 10
measure gemm_large gemm large --top all "${grid[@]}" "${whole[@]}"
measure gemm_thin gemm thin --top all "${grid[@]}" "${split[@]}"
summarise "gemm mma" "$work"/gemm_{picks,large,thin}.csv || status=1
measure attention_all flash_attn attention --top all
measure attention_picks flash_attn attention --top 1
summarise "flash_attn mma" "$work"/attention_{picks,all}.csv || status=1
if [[ $(nvidia-smi --query-gpu=compute_cap --format=csv,noheader --id=0) == 9.0 ]]; then
  impl=wgmma limit=3
  measure wgmma_attention_all flash_attn attention --top all
  measure wgmma_attention_picks flash_attn attention --top 1
  summarise "flash_attn wgmma" "$work"/wgmma_attention_{picks,all}.csv || status=1
fi
exit $status
