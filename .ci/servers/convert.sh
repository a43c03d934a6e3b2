# Part of ../with-servers: turns a model of the hub into a GGUF file. Ollama must be running.

convert_model() {
  local model=$1 gguf=$2 weights=$scratch/weights
  echo "Converting $model" >&2
  download_model "$model" "$weights"
  grep -qF '<|im_start|>' "$weights/tokenizer_config.json" ||
    fail "$model does not use ChatML, the only format that .ci/servers/Modelfile writes"

  # conda-forge's llama.cpp lacks its converter, but Ollama has one built in.
  echo "FROM $weights" >"$scratch/Modelfile"
  quietly ollama create imported --file "$scratch/Modelfile"
  local imported
  imported=$(ollama show imported --modelfile | sed -n 's/^FROM //p')

  # Ollama does not know SmolLM2's pre-tokenizer, and its default splits code into other tokens.
  local options=()
  [[ $model != */SmolLM2-* ]] || options=(--override-kv tokenizer.ggml.pre=str:smollm)
  # This build of llama.cpp runs 8 bits about five times as fast as 16.
  mkdir -p "$(dirname "$gguf")"
  quietly "$llamacpp_bin/llama-quantize" "${options[@]}" "$imported" "$gguf.part" q8_0 1
  mv "$gguf.part" "$gguf"
}

download_model() {
  local snapshot
  snapshot=$(HF_HUB_DISABLE_PROGRESS_BARS=1 "$python" -c '
import sys
from huggingface_hub import snapshot_download
print(snapshot_download(sys.argv[1], allow_patterns=["*.json", "model*.safetensors"]))
' "$1") || fail "could not download $1"
  # Ollama refuses the links that the hub's cache is made of.
  cp -RL "$snapshot" "$2"
}
