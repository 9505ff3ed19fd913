import { isDeepStrictEqual } from 'node:util';
import { isRecord, valueAt } from '../../base/path.js';
import { applyEdits, type Edit } from '../../core/index.js';
import { readDocuments, type Document } from '../read/document.js';
import { MERGE_KEY } from '../read/schema.js';
import { fieldOf, nodesOf, type Member, type SourceNode } from '../read/tree.js';
import { partsOf, revise, valueOf, type Draft, type SourceMember } from './draft.js';
import { joinMembers, renderMember, renderNested, renderScalar, type MemberStyle } from './layout.js';
import { Splices } from './splices.js';

/**
 * Makes the edits in a document's text, and leaves every other byte as it was. The result is read back before it is
 * trusted. Undefined means that the document is laid out in a way that cannot be edited in place.
 */
export function editDocument(document: Document, edits: readonly Edit[]): string | undefined {
  const value = document.exactValue();
  const root: Draft = { value, node: document.tree() };
  const splices = new Splices(document.text);
  if (!new Editor(splices, revise(root, edits)).editInPlace(root)) return undefined;
  const text = splices.apply();
  const [reread, ...more] = readDocuments(text);
  const isRight = reread?.type === 'document' && isDeepStrictEqual(reread.exactValue(), applyEdits(value, edits));
  return isRight && more.length === 0 ? text : undefined;
}

/** Turns a draft into splices. It goes in the order of the new text, since an alias must follow its anchor. */
class Editor {
  /** The anchors written so far that still have the value that their aliases mean. */
  private readonly anchors = new Map<string, SourceNode>();

  constructor(
    private readonly splices: Splices,
    private readonly moved: ReadonlySet<Member>,
  ) {}

  /** False means that the value has to be written afresh, which is its parent's job. */
  editInPlace(draft: Draft): boolean {
    const { node } = draft;
    if (!node) return false;
    if (!draft.parts && this.keep(node)) return true;
    const unchanged = isDeepStrictEqual(valueOf(draft), draft.value);
    if (node.members.length === 0 || node.style === 'pair') return unchanged && this.keep(node);
    this.splices.within(node, () => {
      if (node.type === 'list') this.editItems(node, partsOf(draft));
      else this.editFields(node, partsOf(draft), draft.value);
    });
    if (unchanged) this.anchors.set(node.anchor, node);
    else this.anchors.delete(node.anchor);
    return true;
  }

  /** Notes the anchors of text that stays as it is. False means that an alias in it has lost its anchor. */
  private keep(node: SourceNode): boolean {
    if (node.type === 'alias') return this.anchors.get(node.anchor) === node.target;
    if (!node.members.every((member) => nodesOf(member).every((child) => this.keep(child)))) return false;
    this.anchors.set(node.anchor, node);
    return true;
  }

  private editItems(holder: SourceNode, items: Draft[]): void {
    const staying = new Set<Member>();
    let previous: SourceMember | undefined;
    let added: Draft[] = [];
    for (const item of items) {
      const origin = this.originIn(holder, item);
      if (!origin) {
        added.push(item);
        continue;
      }
      this.insert(holder, added, previous, origin);
      this.editMember(item, origin);
      staying.add(origin.member);
      [previous, added] = [origin, []];
    }
    this.insert(holder, added, previous);
    this.splices.removeOthers(holder, staying, this.moved, items.length === 0);
  }

  private editFields(holder: SourceNode, fields: Draft[], before: unknown): void {
    const drafts = new Map(fields.map((field) => [this.originIn(holder, field)?.member, field]));
    const stayingNames = new Set([...drafts.keys()].map((member) => member?.name));
    const names = new Set(fields.map(({ name }) => name));
    const lost = Object.keys(isRecord(before) ? before : {}).filter((name) => !names.has(name));
    const staying = new Set<Member>();
    let unwritten = fields.filter((field) => !this.originIn(holder, field));
    let mergesAreGone = false;
    let previous: SourceMember | undefined;
    for (const [index, member] of holder.members.entries()) {
      const { name = '', value } = member;
      const origin = { holder, index, member };
      const draft = drafts.get(member);
      if (draft) {
        this.editMember(draft, origin);
      } else if (name !== MERGE_KEY) {
        // This field is gone, unless a later one hides it, or its key is one like `on`, which is read as `true`.
        if (!stayingNames.has(name) && valueAt(before, [name]) !== undefined) continue;
        this.keep(value);
      } else if ((mergesAreGone ||= lost.some((each) => fieldOf(value, each)) || !this.keep(value))) {
        // A merge key cannot leave a field out, so it gives way to the fields that it supplied.
        if (unwritten.length === 0) continue;
        this.splices.replace(
          origin,
          this.renderAll(unwritten, this.splices.styleIn(holder)),
          this.holdsMoved(unwritten),
        );
        unwritten = [];
      }
      staying.add(member);
      previous = origin;
    }
    const isInherited = ({ name = '', ...field }: Draft): boolean =>
      isDeepStrictEqual(valueOf(field), valueAt(before, [name])) && !holder.members.some((each) => each.name === name);
    const added = unwritten.filter((field) => !isInherited(field));
    this.insert(holder, added, previous);
    this.splices.removeOthers(holder, staying, this.moved, staying.size + added.length === 0);
  }

  /** Where a draft is written in this collection, if it stays there. */
  private originIn(holder: SourceNode, { origin }: Draft): SourceMember | undefined {
    return origin?.holder === holder && !this.moved.has(origin.member) ? origin : undefined;
  }

  private insert(holder: SourceNode, added: Draft[], previous?: SourceMember, next?: SourceMember): void {
    if (added.length === 0) return;
    const text = this.renderAll(added, this.splices.styleIn(holder));
    this.splices.insert(holder, text, { previous, next }, this.holdsMoved(added));
  }

  private editMember(draft: Draft, origin: SourceMember): void {
    const style = this.splices.styleIn(origin.holder);
    const { name, key, value: node } = origin.member;
    const value = valueOf(draft);
    const isScalar = typeof value !== 'object' || value === null;
    if (key) this.keep(key);
    if (this.editInPlace(draft)) {
      if (key && draft.name !== name) this.splices.overwrite(key, renderScalar(draft.name, style));
    } else if (isScalar && draft.name === name && node.bare) {
      this.splices.overwrite(node, renderScalar(value, style));
    } else {
      this.splices.replace(origin, this.renderAfresh(draft, style), this.holdsMoved(draft.parts));
    }
  }

  private renderAll(drafts: readonly Draft[], style: MemberStyle): string {
    const texts = drafts.map((draft) => this.render(draft, style));
    return joinMembers(texts, style);
  }

  /** The text of a member in a new place. One that was moved there brings its old text, if the styles allow. */
  private render(draft: Draft, style: MemberStyle): string {
    const { origin, name } = draft;
    if (!origin || !this.moved.has(origin.member)) return this.renderAfresh(draft, style);
    const fromFlow = origin.holder.style !== 'block';
    const sameKind = (name === undefined) === (origin.member.name === undefined);
    const needsDash = fromFlow && !style.flow && name === undefined;
    if (!sameKind || (fromFlow !== style.flow && !needsDash)) {
      return this.splices.commentsOf(origin, style) + this.renderAfresh(draft, style);
    }
    const textAt = (target: MemberStyle): string =>
      this.splices.carry(origin, target, () => {
        this.editMember(draft, origin);
      });
    return needsDash ? `- ${textAt({ ...style, indentation: `${style.indentation}  ` })}` : textAt(style);
  }

  private renderAfresh(draft: Draft, style: MemberStyle): string {
    if (!this.holdsMoved(draft.parts)) return renderMember(draft.name, valueOf(draft), style);
    return renderNested(draft.name, Array.isArray(draft.value), style, (inside) =>
      this.renderAll(partsOf(draft), inside),
    );
  }

  private holdsMoved(drafts: readonly Draft[] = []): boolean {
    return drafts.some(
      ({ origin, parts }) => (origin && this.moved.has(origin.member)) === true || this.holdsMoved(parts),
    );
  }
}
