# Part of ../with-servers: starts and stops the servers. Each has one thread and one slot, so that a
# request waits for the one before it, and none of the developer's settings.

pids=()

start_ollama() {
  ollama_url=http://127.0.0.1:$(free_port)
  # Only the debug log says how many tokens a dropped request got to.
  ollama_env=(HOME="$scratch" OLLAMA_MODELS="$scratch/models" OLLAMA_HOST="$ollama_url"
    OLLAMA_NO_CLOUD=1 OLLAMA_NUM_PARALLEL=1 OLLAMA_KEEP_ALIVE=-1 OLLAMA_DEBUG=1)
  start_server ollama "$ollama_url/api/version" "${ollama_env[@]}" "$ollama_bin/ollama" serve
}

ollama() {
  env -i "${ollama_env[@]}" "$ollama_bin/ollama" "$@"
}

add_to_ollama() {
  { echo "FROM \"$1\""; cat "$root/.ci/servers/Modelfile"; } >"$scratch/Modelfile"
  quietly ollama create small --file "$scratch/Modelfile"
}

start_llamacpp() {
  local port
  port=$(free_port)
  llamacpp_url=http://127.0.0.1:$port
  start_server llama.cpp "$llamacpp_url/health" HOME="$scratch" OMP_NUM_THREADS=1 \
    "$llamacpp_bin/llama-server" --model "$1" --alias small --host 127.0.0.1 --port "$port" \
    --threads 1 --parallel 1 --ctx-size 4096 --cache-ram 0 --offline --no-ui
}

start_server() {
  local name=$1 health=$2
  shift 2
  env -i "$@" >"$scratch/$name.log" 2>&1 &
  local pid=$! deadline=$((SECONDS + 120))
  pids+=("$pid")
  until curl --silent --fail --noproxy '*' --max-time 5 --output /dev/null "$health"; do
    if ! kill -0 "$pid" 2>/dev/null || ((SECONDS > deadline)); then
      tail -n 30 "$scratch/$name.log" >&2
      fail "$name did not start"
    fi
    sleep 0.2
  done
}

stop_servers() {
  local pid
  for pid in "${pids[@]}"; do
    kill "$pid" 2>/dev/null || true
    wait "$pid" || true
  done
}

free_port() {
  "$python" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

quietly() {
  "$@" >"$scratch/output" 2>&1 && return
  tail -n 30 "$scratch/output" >&2
  fail "$1 failed"
}
