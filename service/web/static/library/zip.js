/**
 * This module writes a ZIP archive. Files are stored uncompressed, since images do not compress.
 */

/** The format's offsets have 32 bits. This leaves room for its headers. */
export const LARGEST_ARCHIVE_BYTES = 4e9;

const [FILE_HEADER, DIRECTORY_ENTRY, DIRECTORY_END] = [0x04034b50, 0x02014b50, 0x06054b50];
const [VERSION, NAMES_IN_UTF8] = [20, 0x800];

const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = (value >>> 1) ^ (value & 1 ? 0xedb88320 : 0);
  return value;
});

/** @param {Uint8Array} bytes */
function crc32(bytes) {
  let crc = ~0;
  for (let at = 0; at < bytes.length; at++) crc = (crc >>> 8) ^ CRC_TABLE[(crc ^ bytes[at]) & 255];
  return ~crc;
}

/** @param {number[]} values */
const u16 = (...values) => values.flatMap((value) => [value & 255, (value >>> 8) & 255]);
/** @param {number[]} values */
const u32 = (...values) => values.flatMap((value) => u16(value, value >>> 16));

/** @param {Date} at */
function dosTime(at) {
  const time = (at.getHours() << 11) | (at.getMinutes() << 5) | (at.getSeconds() >> 1);
  return u16(time, ((at.getFullYear() - 1980) << 9) | ((at.getMonth() + 1) << 5) | at.getDate());
}

/** Return an archive of files, whose names must differ. @param {File[]} files */
export async function zip(files) {
  const [parts, directory] = /** @type {BlobPart[][]} */ ([[], []]);
  let offset = 0;
  for (const file of files) {
    const name = new TextEncoder().encode(file.name);
    const facts = [
      ...u16(VERSION, NAMES_IN_UTF8, 0),
      ...dosTime(new Date(file.lastModified)),
      ...u32(crc32(new Uint8Array(await file.arrayBuffer())), file.size, file.size),
      ...u16(name.length, 0),
    ];
    const header = Uint8Array.from([...u32(FILE_HEADER), ...facts, ...name]);
    const entry = [...u32(DIRECTORY_ENTRY), ...u16(VERSION), ...facts, ...u16(0, 0, 0)];
    directory.push(Uint8Array.from([...entry, ...u32(0, offset), ...name]));
    parts.push(header, file);
    offset += header.length + file.size;
  }
  const listing = new Blob(directory);
  const end = [...u16(0, 0, files.length, files.length), ...u32(listing.size, offset), ...u16(0)];
  const last = Uint8Array.from([...u32(DIRECTORY_END), ...end]);
  return new Blob([...parts, listing, last], { type: "application/zip" });
}
