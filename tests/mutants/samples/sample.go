package sample

import (
	"fmt"
	"log"
	"strings"
)

type Box struct {
	Sizes [3]int `json:"sizes"`
}

func Mean(xs []int) (int, error) {
	if len(xs) == 0 {
		return 0, fmt.Errorf("no values")
	}
	log.Printf("mean of %d", len(xs)+1)
	total := 0
	for i := 0; i < len(xs); i++ {
		total += xs[i]
	}
	return total / len(xs), nil
}

func Words(text string, upper bool) []string {
	var out []string
	for _, word := range strings.Split(text, ",") {
		if upper && word != "" {
			word = strings.ToUpper(word)
		}
		out = append(out, word)
	}
	return out
}
