package report

import "slices"

// mapped never returns nil, which JSON would spell as null.
func mapped[From, To any](list []From, convert func(From) To) []To {
	result := make([]To, len(list))
	for i, item := range list {
		result[i] = convert(item)
	}
	return result
}

func filtered[T any](list []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !keep(item) })
}

// grouped collects the items with the same key, in the order in which the keys first occur.
func grouped[T any, K comparable](list []T, key func(T) K) [][]T {
	var groups [][]T
	position := map[K]int{}
	for _, item := range list {
		k := key(item)
		if _, ok := position[k]; !ok {
			position[k] = len(groups)
			groups = append(groups, nil)
		}
		groups[position[k]] = append(groups[position[k]], item)
	}
	return groups
}

func first[T any](list []T) T { return list[0] }

// distinct drops empty and repeated texts.
func distinct(texts []string) []string {
	groups := grouped(filtered(texts, func(text string) bool { return text != "" }), func(text string) string { return text })
	return mapped(groups, first)
}
