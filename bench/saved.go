package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
)

func loadResults(path string) ([]result, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var results []result
	if err := json.Unmarshal(content, &results); err != nil {
		return nil, fmt.Errorf("read the results in %s: %w", path, err)
	}
	return results, nil
}

// saveResults replaces the file in one step, so that an interrupted run loses no earlier result.
func saveResults(path string, results []result) error {
	content, err := json.MarshalIndent(results, "", "\t")
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", append(content, '\n'), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// merge puts r in the place of its workload's earlier result, or else at the end.
func merge(results []result, r result) []result {
	if i := slices.IndexFunc(results, func(old result) bool { return old.Workload == r.Workload }); i >= 0 {
		return slices.Replace(results, i, i+1, r)
	}
	return append(results, r)
}

// resultsOf returns the results that there are for the chosen workloads, in their order.
func resultsOf(chosen []workload, results []result) []result {
	var found []result
	for _, w := range chosen {
		if i := slices.IndexFunc(results, func(r result) bool { return r.Workload == w.name }); i >= 0 {
			found = append(found, results[i])
		}
	}
	return found
}
