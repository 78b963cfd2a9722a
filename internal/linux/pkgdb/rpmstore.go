package pkgdb

import (
	"iter"
	"slices"
)

// ndbHeaders reads the store of SUSE, as laid out in RPM's lib/backend/ndb/rpmpkg.c. Its first pages
// hold slots, each of which gives the place of one header.
func ndbHeaders(file span) iter.Seq[span] {
	const pageSize, blockSize, firstSlot = 4096, 16, 32
	return func(yield func(span) bool) {
		if !file.startsWith("RpmP") {
			return
		}
		slots := file.cut(firstSlot, pageSize*file.uint32(littleEndian, 12)-firstSlot)
		for slot := range slices.Chunk(slots, blockSize) {
			blob := file.from(blockSize * slot.uint32(littleEndian, 8))
			used := slot.startsWith("Slot") && slot.uint32(littleEndian, 4) != 0 && blob.startsWith("BlbS")
			if used && !yield(blob.cut(blockSize, blob.uint32(littleEndian, 12))) {
				return
			}
		}
	}
}

// A pager hands out each page of a file once, so that no chain of pages can loop.
type pager struct {
	file  span
	size  int
	taken map[int]bool
}

const minPageSize = 512

func (p pager) take(index int) span {
	if p.taken[index] {
		return nil
	}
	p.taken[index] = true
	return p.file.cut(index*p.size, p.size)
}

// berkeleyHeaders reads the hash database of RHEL 8 and older, as laid out in Berkeley DB's db_page.h.
// A hash page lists keys and values in turn, and a large value lies in a chain of overflow pages.
func berkeleyHeaders(file span) iter.Seq[span] {
	const (
		magic, pageHeader     = 0x061561, 26
		oldHashPage, hashPage = 2, 13
		inlineItem, chainItem = 1, 3
	)
	order := littleEndian
	if file.uint32(bigEndian, 12) == magic {
		order = bigEndian
	}
	pages := pager{file, file.uint32(order, 20), map[int]bool{0: true}}
	chain := func(next int) (value span) {
		for page := pages.take(next); page != nil; page = pages.take(page.uint32(order, 16)) {
			value = append(value, page.cut(pageHeader, page.uint16(order, 22))...)
		}
		return value
	}
	return func(yield func(span) bool) {
		if file.uint32(order, 12) != magic || pages.size < minPageSize {
			return
		}
		for page := range slices.Chunk(file, pages.size) {
			if kind := page.uint8(25); kind != hashPage && kind != oldHashPage {
				continue
			}
			for pair := range slices.Chunk(page.cut(pageHeader, 2*page.uint16(order, 20)), 4) {
				// Items grow down from the end of the page, so a value ends where its key starts.
				end := pair.uint16(order, 0)
				start := pair.uint16(order, 2)
				item := page.cut(start, end-start)
				if item.uint8(0) == inlineItem && !yield(item.from(1)) ||
					item.uint8(0) == chainItem && !yield(chain(item.uint32(order, 4))) {
					return
				}
			}
		}
	}
}

// sqliteHeaders reads the table Packages, as laid out in https://sqlite.org/fileformat.html.
// It ignores the write-ahead log, which RPM empties when it ends.
func sqliteHeaders(file span) iter.Seq[span] {
	db := sqlite{pager: pager{file, file.uint16(bigEndian, 16), map[int]bool{-1: true}}}
	if db.size == 1 {
		db.size = 1 << 16
	}
	db.usable = db.size - file.uint8(20)
	return func(yield func(span) bool) {
		if !file.startsWith("SQLite format 3\x00") || db.size < minPageSize {
			return
		}
		const schemaPage = 1
		for schema := range db.rows(schemaPage) {
			if string(column(schema, 0)) != "table" || string(column(schema, 1)) != "Packages" {
				continue
			}
			root := 0
			for _, digit := range column(schema, 3) {
				root = root<<8 | int(digit)
			}
			for row := range db.rows(root) {
				if !yield(column(row, 1)) {
					return
				}
			}
		}
	}
}

type sqlite struct {
	pager
	// usable is the size of a page without the bytes that extensions reserve.
	usable int
}

// rows yields the records of the table whose tree starts at a page. Pages count from 1.
func (db sqlite) rows(root int) iter.Seq[span] {
	const interiorPage, leafPage, fileHeader = 5, 13, 100
	return func(yield func(span) bool) {
		for queue := []int{root}; len(queue) > 0; queue = queue[1:] {
			page := db.take(queue[0] - 1)
			header := page
			if queue[0] == 1 {
				header = page.from(fileHeader)
			}
			pointersSize := 2 * header.uint16(bigEndian, 3)
			switch header.uint8(0) {
			case interiorPage:
				for pointer := range slices.Chunk(header.cut(12, pointersSize), 2) {
					queue = append(queue, page.uint32(bigEndian, pointer.uint16(bigEndian, 0)))
				}
				queue = append(queue, header.uint32(bigEndian, 8))
			case leafPage:
				for pointer := range slices.Chunk(header.cut(8, pointersSize), 2) {
					if !yield(db.payload(page.from(pointer.uint16(bigEndian, 0)))) {
						return
					}
				}
			}
		}
	}
}

// payload joins the part of a record that is in a leaf's cell with the rest, in overflow pages.
func (db sqlite) payload(cell span) span {
	size, cell := varint(cell)
	_, cell = varint(cell) // the row's number
	maxLocal := db.usable - 35
	minLocal := (db.usable-12)*32/255 - 23
	if size <= maxLocal {
		return cell.cut(0, size)
	}
	local := minLocal + (size-minLocal)%(db.usable-4)
	if local > maxLocal {
		local = minLocal
	}
	whole := cell.cut(0, local)
	for page := db.take(cell.uint32(bigEndian, local) - 1); page != nil; page = db.take(page.uint32(bigEndian, 0) - 1) {
		whole = append(whole, page.cut(4, db.usable-4)...)
	}
	return whole.cut(0, size)
}

// column returns one value of a record, which starts with the type of each.
func column(record span, index int) (value span) {
	offset, types := varint(record)
	for range index + 1 {
		var serialType int
		serialType, types = varint(types)
		size := (serialType - 12) / 2 // of a text or a blob
		if serialType < 12 {
			size = [12]int{1: 1, 2, 3, 4, 6, 8, 8}[serialType]
		}
		value = record.cut(offset, size)
		offset += size
	}
	return value
}

// varint reads a number in groups of seven bits, the highest first. It stops before one could overflow.
func varint(s span) (value int, rest span) {
	const maxGroups = 4
	for i, group := range s[:min(len(s), maxGroups)] {
		value = value<<7 | int(group&0x7f)
		if group < 0x80 {
			return value, s[i+1:]
		}
	}
	return 0, nil
}
