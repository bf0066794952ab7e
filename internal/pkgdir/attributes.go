package pkgdir

import (
	"io/fs"
	"path/filepath"
	"slices"
)

// attributesFile tells git and GitHub which files are generated. A user's own is left in its place.
const attributesFile = ".gitattributes"

// Attributes returns the file that makes GitHub fold these files away in diffs, and leave them out of its
// count of languages. It names each, since the folder may hold the user's code too.
func Attributes(files []File) File {
	text := "# " + Header + "\n"
	for _, file := range files {
		text += "/" + file.Name + " linguist-generated=true"
		if filepath.Ext(file.Name) == ".bin" {
			text += " binary"
		}
		text += "\n"
	}
	return File{attributesFile, [][]byte{[]byte(text)}}
}

// wanted returns the files to write in a folder with these contents.
func (c contents) wanted(files []File) []File {
	if !slices.ContainsFunc(c.others, func(entry fs.DirEntry) bool { return entry.Name() == attributesFile }) {
		return files
	}
	return slices.DeleteFunc(slices.Clone(files), func(f File) bool { return f.Name == attributesFile })
}
