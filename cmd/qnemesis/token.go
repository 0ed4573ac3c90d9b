package main

import (
	"fmt"
	"os"
	"strings"

	"qnemesis/internal/api"
)

func environmentToken() string { return strings.TrimSpace(os.Getenv(api.TokenVariable)) }

// readToken returns the token in file, or else the one in the environment, if any.
func readToken(file string) (string, error) {
	if file == "" {
		return environmentToken(), nil
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("reading the token: %w", err)
	}
	words := strings.Fields(string(text))
	if len(words) != 1 {
		return "", fmt.Errorf("%s must hold a token, and nothing else", file)
	}
	return words[0], nil
}
