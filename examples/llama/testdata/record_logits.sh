#!/bin/sh
# Usage: record_logits.sh MODEL.gguf FOLDER TYPE...
#
# Quantizes a model with llama.cpp, and records beside each file the logits that
# llama.cpp gives after the tests' prompt. It runs on the weights expanded to F32 again,
# since on packed ones it also rounds activations to 8 bits.
# The files here are from: tiny.gguf . Q4_0 Q8_0
set -eu
model=$1 folder=$2
shift 2
for type; do
  llama-quantize "$model" "$folder/$type.gguf" "$type"
  scratch=$(mktemp -d)
  llama-quantize --allow-requantize "$folder/$type.gguf" "$scratch/$type.gguf" F32
  llama-debug --model "$scratch/$type.gguf" --prompt "The quick brown fox" --save-logits --logits-output-dir "$scratch"
  mv "$scratch/llamacpp-$type.bin" "$folder/$type.logits"
  rm -r "$scratch"
done
